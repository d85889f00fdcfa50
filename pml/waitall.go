package pml

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/profile"
)

// engineOf returns the engine that the requests share, ignoring those that have none.
func engineOf(ctx context.Context, reqs []Request) (*Engine, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	e := noEngine
	for i := range reqs {
		switch o := reqs[i].op; {
		case o == nil || o.engine == e || o.engine == noEngine:
		case e == noEngine:
			e = o.engine
		default:
			return nil, errs.Invalid("request %d belongs to another job than those before it", i)
		}
	}
	return e, nil
}

// WaitEach waits for every request and joins their errors. It gives each status to a
// function, if that is not nil. If ctx ends, it collects nothing.
func WaitEach(ctx context.Context, reqs []Request, each func(int, Status)) error {
	e, err := engineOf(ctx, reqs)
	if err != nil {
		return err
	}
	e.driver.Enter()
	defer e.driver.Leave()
	var call *profile.Call
	if e.profile != nil {
		if call = recordWait(&ctx, reqs...); call != nil {
			defer call.End()
		}
	}
	e.driver.Flush()
	if !e.deferrals.Empty() {
		e.runClaimable(ctx, reqs)
	}
	for rest := skipComplete(reqs); len(rest) > 0; rest = skipComplete(rest[1:]) {
		if err := e.await(ctx, rest[0].op); err != nil {
			return err
		}
	}
	if call != nil {
		noteCollected(call, reqs...)
	}
	var failures []error
	for i := 0; i < len(reqs); i++ {
		if each == nil {
			if i += recycleLeading(reqs[i:]); i == len(reqs) {
				break
			}
		}
		status, err := reqs[i].collect()
		if err != nil {
			failures = append(failures, fmt.Errorf("request %d: %w", i, err))
		}
		if each != nil {
			each(i, status)
		}
	}
	return errors.Join(failures...)
}

// skipComplete returns reqs from the first that is pending. It and recycleLeading are apart
// from their caller so that their loops, which make no call, keep their values in registers.
//
//go:noinline
func skipComplete(reqs []Request) []Request {
	for i, r := range reqs {
		if r.pending() {
			return reqs[i:]
		}
	}
	return nil
}

// recycleLeading collects the leading requests that have nothing to report, and counts them.
//
//go:noinline
func recycleLeading(reqs []Request) int {
	for i, r := range reqs {
		if !r.live() || !r.op.tryRecycle() {
			return i
		}
	}
	return len(reqs)
}

// WaitAny collects the first request that is complete, or returns -1 if none is left.
func WaitAny(ctx context.Context, reqs []Request) (int, Status, error) {
	e, err := engineOf(ctx, reqs)
	if err != nil {
		return -1, noStatus, err
	}
	e.driver.Enter()
	defer e.driver.Leave()
	var call *profile.Call
	if e.profile != nil {
		if call = recordWait(&ctx, reqs...); call != nil {
			defer call.End()
		}
	}
	e.driver.Flush()
	for {
		for i := range reqs {
			if r := reqs[i]; r.live() && !r.pending() {
				if call != nil {
					noteCollected(call, r)
				}
				status, err := r.collect()
				return i, status, err
			}
		}
		w := e.spareWaits.Get()
		for i := range reqs {
			if r := reqs[i]; r.live() {
				w.add(r.op)
			}
		}
		if len(w.ops) == 0 {
			e.spareWaits.Put(w)
			return -1, noStatus, nil
		}
		if e.observed() {
			err = e.blockObserved(ctx, w, reqs)
		} else {
			err = e.block(ctx, w, false)
		}
		if err != nil {
			return -1, noStatus, err
		}
	}
}
