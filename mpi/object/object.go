// Package object sends Go values that hold pointers, such as strings, maps and structs
// with slices, which the buffers of package mpi cannot. It encodes them with
// [encoding/gob], and uses only the public API of mpi. Encoding takes microseconds, so
// send bulk numbers with mpi itself.
//
// The rules of gob apply. Only exported fields travel, and they are matched by name. The
// concrete types inside an interface must be registered with [gob.Register]. A value must
// not hold a cycle of pointers, or encoding it overflows the stack.
//
// Every result is a new copy, even of this rank's own value. A value that cannot be encoded,
// such as a function or a nil pointer, and a message that does not decode as the type asked
// for, give [mpi.ErrInvalid]. In a collective, the rank that cannot encode a value gets
// that error, and so does every rank that needed the value. The communicator still works.
//
// A rank accepts at most WEFT_MAX_ALLOC bytes in a message, or in all of the messages that
// make up one result. Past that it gets [mpi.ErrNoBuffer], as from [mpi.RecvSlice] or
// [mpi.Allgatherv].
package object

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/mpi"
)

// Send sends v to rank dst, as [mpi.Comm.Send] does. If v cannot be encoded, nothing is sent.
func Send[T any](ctx context.Context, c *mpi.Comm, v T, dst, tag int) error {
	message, err := encode(v)
	if err != nil {
		return err
	}
	return c.Send(ctx, mpi.Slice(message), dst, tag)
}

// Recv receives what [Send] sent, as [mpi.Comm.Recv] does. From [mpi.ProcNull] it gets the zero T.
// A message that does not decode is consumed; one above WEFT_MAX_ALLOC is left to be received
// another way. In both cases the Status describes it.
func Recv[T any](ctx context.Context, c *mpi.Comm, src, tag int) (T, mpi.Status, error) {
	message, status, err := mpi.RecvSlice[byte](ctx, c, src, tag)
	if err != nil || src == mpi.ProcNull {
		return *new(T), status, err
	}
	v, err := decode[T](message, status.Source)
	return v, status, err
}

// encode returns a gob stream of the one value.
func encode[T any](v T) ([]byte, error) {
	var message bytes.Buffer
	err := checkNotNil(reflect.ValueOf(&v))
	if err == nil {
		// Through a pointer, a T that is an interface travels as one, and so decodes as one.
		err = catchPanic(func() error { return gob.NewEncoder(&message).Encode(&v) })
	}
	if err != nil {
		return nil, fmt.Errorf("%w: cannot encode a %v: %w", mpi.ErrInvalid, reflect.TypeFor[T](), err)
	}
	return message.Bytes(), nil
}

var (
	errNilPointer    = errors.New("it is a nil pointer")
	errTrailingBytes = errors.New("more bytes follow the value")
)

// checkNotNil follows a chain of pointers. For one that ends in nil, gob may report no
// error and write a stream that does not decode.
func checkNotNil(v reflect.Value) error {
	for ; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; v = v.Elem() {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			return errNilPointer
		}
	}
	return nil
}

// decode returns the value in a message from rank src, or the zero T and an error.
func decode[T any](message []byte, src int) (T, error) {
	var v T
	rest := bytes.NewReader(message)
	err := catchPanic(func() error { return gob.NewDecoder(rest).Decode(&v) })
	if err == nil && rest.Len() > 0 {
		err = errTrailingBytes
	}
	if err != nil {
		return *new(T), fmt.Errorf("%w: the %d bytes from rank %d do not decode as a %v: %w; send that type, with package object",
			mpi.ErrInvalid, len(message), src, reflect.TypeFor[T](), err)
	}
	return v, nil
}

// catchPanic turns a panic into an error. Gob panics on some nil pointers, and passes on
// the panics of a type's own methods, such as an UnmarshalBinary that is given too little.
func catchPanic(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}
