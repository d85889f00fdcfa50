package coll

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// opID numbers the built-in operations from 1.
type opID uint8

// userOp stands for every operation that is not built in. It agrees with any other.
const userOp opID = 0

// Builtins recognizes the built-in operations, and remembers what it has found out about
// each pair of an operation and an element type. It may be shared between goroutines.
type Builtins struct {
	names []string // as the runtime gives them, which is without type arguments

	mu    sync.Mutex
	known map[reductionKey]*reduction
	// recent is a cache of known that needs no lock, indexed by the operation's address.
	recent [256]atomic.Pointer[reduction]
}

// NewBuiltins takes any one instance of each of up to 14 functions, from code that is not generic.
// Swapping their operands must change no bit of a result.
func NewBuiltins(ops ...any) *Builtins {
	b := &Builtins{known: map[reductionKey]*reduction{}}
	for _, op := range ops {
		b.names = append(b.names, outermost(reflect.ValueOf(op).Pointer()))
	}
	return b
}

// name returns an operation's name as a program writes it, such as "Sum".
func (b *Builtins) name(id opID) string {
	if id == userOp || int(id) > len(b.names) {
		return "an unknown one"
	}
	name := strings.TrimSuffix(b.names[id-1], "[...]")
	return name[strings.LastIndex(name, ".")+1:]
}

type reductionKey struct {
	code    uintptr // the address of the operation's machine code
	pointer any     // a nil pointer to the element type, which is quicker to compare than a reflect.Type
}

// reduction is what the algorithms need to know of an operation on an element type.
type reduction struct {
	reductionKey
	elem      reflect.Type
	width     int // the size of an element, or 1 if that is 0
	signature uint16
	op        opID
	commutes  bool // Swapping the operands changes no bit of the result.
}

// codeOf is reflect's Value.Pointer, but does not move op to the heap.
func codeOf(op operator) uintptr { return **(**uintptr)(unsafe.Pointer(&op)) }

func (b *Builtins) slot(code uintptr) *atomic.Pointer[reduction] {
	const alignment = 32 // of functions
	return &b.recent[code/alignment%uintptr(len(b.recent))]
}

// describe returns the reduction for a key whose element type holds no pointers.
func (b *Builtins) describe(key reductionKey) *reduction {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.known[key]
	if r == nil {
		elem := reflect.TypeOf(key.pointer).Elem()
		op := b.identify(key.code)
		r = &reduction{
			reductionKey: key, elem: elem, width: max(1, int(elem.Size())), signature: signatureOf(elem),
			op: op, commutes: op != userOp,
		}
		b.known[key] = r
	}
	b.slot(key.code).Store(r)
	return r
}

// identify returns the operation whose func value has its code at an address.
func (b *Builtins) identify(code uintptr) opID {
	name := outermost(code)
	if !slices.Contains(b.names, name) {
		name = sourceName(code, name)
	}
	return opID(slices.Index(b.names, name) + 1)
}

// maxWrapper is more bytes than the machine code of a wrapper has.
const maxWrapper = 1024

// sourceName returns the name of the function that the program wrote, given the address
// of a func value's code and that code's own name.
//
// Where generic code takes Sum[T] as a value, the compiler makes a wrapper that is named
// after that code, and inlines Sum into it. The runtime leaves wrappers out of a stack of
// inlined calls, so at one of the wrapper's instructions the outermost function is Sum.
// In a function that the program wrote, it is that function at every instruction. With
// inlining turned off, or where the generic code is itself inlined into its caller, the
// wrapper only calls Sum, and such a Sum[T] counts as an operation of the user's.
func sourceName(code uintptr, own string) string {
	for pc, innermost := code, own; pc < code+maxWrapper; pc++ {
		f := runtime.FuncForPC(pc)
		if f == nil || f.Entry() != code {
			break
		}
		if f.Name() == innermost {
			continue // To ask for the whole stack takes many times as long.
		}
		if innermost = f.Name(); outermost(pc+1) != own {
			return outermost(pc + 1)
		}
	}
	return own
}

// outermost returns the name of the last function in the stack of inlined calls at the
// return address pc.
func outermost(pc uintptr) (name string) {
	// The runtime lists inlined calls only if another address follows.
	frames := runtime.CallersFrames([]uintptr{pc, 0})
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function != "" {
			name = frame.Function
		}
	}
	return name
}
