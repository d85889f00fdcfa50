// Package callers reads the frames of a stack, so that hang reports and profiles give a call the
// same name without the call having to name itself.
package callers

import (
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unicode"
)

type here struct{}

// Module is weft's import path, with a slash after it.
var Module, _, _ = strings.Cut(reflect.TypeFor[here]().PkgPath(), "internal/")

// InWeft reports whether a frame is weft's own code. A test of weft is a program like any other.
func InWeft(f runtime.Frame) bool {
	return strings.HasPrefix(f.Function, Module) && !strings.HasSuffix(f.File, "_test.go")
}

// Within reports whether a frame is weft's, and its function's name after [Module] has one of the prefixes.
func Within(f runtime.Frame, prefixes ...string) bool {
	return InWeft(f) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, Module+prefix) })
}

var withoutTypeSyntax = strings.NewReplacer("[...]", "", "(*", "", ")", "")

// Name returns what the manual calls a frame's function, as in "Recv", "Window.Lock" or
// "object.Bcast". It is empty for one that is not exported, and for Main, since the whole program
// runs inside that.
func Name(f runtime.Frame) string {
	pkg, name, _ := strings.Cut(withoutTypeSyntax.Replace(path.Base(f.Function)), ".")
	unexported := func(part string) bool { return strings.IndexFunc(part, unicode.IsUpper) != 0 }
	if name == "Main" || slices.ContainsFunc(strings.Split(name, "."), unexported) {
		return ""
	}
	if pkg == "object" {
		return "object." + name
	}
	if receiver, method, isMethod := strings.Cut(name, "."); isMethod && receiver != "Window" && receiver != "Message" {
		return method // Only those two have methods that a reader would take for another type's.
	}
	return name
}
