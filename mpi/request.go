package mpi

import (
	"context"
	"unsafe"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// Request is an operation that has been started. It is a small value, and may be
// copied. The first Wait, Test, [WaitAll] or [WaitAny] to see it complete collects
// its result. After that every copy acts as the zero Request, which is complete,
// with Status{AnySource, AnyTag, 0} and no error. A request that is dropped still
// completes, and leaks nothing.
type Request pml.Request

// Wait returns the request's result. If ctx ends first, Wait returns its error; the
// operation goes on, and its buffer is still lent.
func (r Request) Wait(ctx context.Context) (Status, error) { return result(pml.Request(r).Wait(ctx)) }

// Test is [Request.Wait], but reports false instead of waiting.
func (r Request) Test() (Status, bool, error) {
	s, done, err := pml.Request(r).Test()
	return statusOf(s), done, err
}

// Done returns a channel that is closed when the request is complete, whether or not
// anybody waits. It collects nothing.
func (r Request) Done() <-chan struct{} { return pml.Request(r).Done() }

// Cancel tries to withdraw an operation that is not yet complete. If no message or receive
// has matched it, Wait then gives [ErrCanceled], and nothing was sent or received. Otherwise
// Wait gives the operation's own result. Until then the buffer is still lent.
//
// A buffered send is complete at once, and so is a standard send that is short enough to
// leave before its receive is known. Cancel does nothing to those, and their messages are
// delivered. A send by [Comm.Issend] can be withdrawn until it matches.
func (r Request) Cancel() { pml.Request(r).Cancel() }

// coreRequests returns reqs as the type that Request is defined by, with no copy.
func coreRequests(reqs []Request) []pml.Request {
	return unsafe.Slice((*pml.Request)(unsafe.SliceData(reqs)), len(reqs))
}

// WaitAll waits for all the requests and joins their errors, naming each index. If
// ctx ends first, it collects none.
func WaitAll(ctx context.Context, reqs ...Request) error {
	return pml.WaitEach(ctx, coreRequests(reqs), nil)
}

// WaitAllStatus is [WaitAll], and stores the status of reqs[i] in statuses[i].
func WaitAllStatus(ctx context.Context, statuses []Status, reqs ...Request) error {
	if len(statuses) < len(reqs) {
		return errs.Invalid("statuses has room for %d of the %d requests", len(statuses), len(reqs))
	}
	return pml.WaitEach(ctx, coreRequests(reqs), func(i int, s pml.Status) { statuses[i] = statusOf(s) })
}

// WaitAny waits for one of the requests, collects it, and returns its index and
// result. It skips those already collected, and returns -1 if none is left or ctx
// ends first.
func WaitAny(ctx context.Context, reqs ...Request) (int, Status, error) {
	i, s, err := pml.WaitAny(ctx, coreRequests(reqs))
	return i, statusOf(s), err
}
