package boot

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/job/inherit"
	"github.com/weft-hpc/weft/internal/job/pmi"
)

// envNamespace is the variable by which a launcher offers PMIx.
const envNamespace = "PMIX_NAMESPACE"

// process records whether this process has joined a job, which it can do only once.
var process struct {
	sync.Mutex
	joined    bool
	namespace string // saved at the join, which takes it out of the environment
}

var errJoined = errors.New("this process has already joined its job, and can do so only once: call Init or Main once and share the Job")

// Connect finds the launcher that started this process and joins its job. With
// no launcher it gives a job of one rank, as often as it is called.
//
// Under a launcher it works once, and changes the environment so that a child of
// this process is a job of its own.
func Connect(ctx context.Context) (Client, error) {
	process.Lock()
	defer process.Unlock()
	if process.joined {
		return nil, errJoined
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if !Offered() {
		if claims := rankClaims(); len(claims) > 0 {
			return nil, claims[0].noProtocolError()
		}
		warnOfMarks()
		return new(alone), nil
	}
	process.joined, process.namespace = true, offeredNamespace()
	defer hideFromChildren()
	if process.namespace != "" {
		return joinPMIx(ctx)
	}
	return joinPMI(ctx)
}

// Offered reports whether the environment offers PMI-1 or PMIx. It does not once
// [Connect] has taken the offer.
func Offered() bool { return os.Getenv(pmi.EnvFD) != "" || os.Getenv(envNamespace) != "" }

// Namespace returns the name of this process's job if its launcher speaks PMIx, and
// otherwise "". It is the same on all ranks, and before and after [Connect].
func Namespace() string {
	process.Lock()
	defer process.Unlock()
	if process.joined {
		return process.namespace
	}
	return offeredNamespace()
}

// offeredNamespace returns the PMIx namespace to join, or "" if PMIx is not the way in.
//
// A launcher that runs inside another's job passes the outer one's variables on, so both
// protocols may seem to be on offer. The inner one is right. Launchers that speak PMIx
// close the descriptors that they inherit, so an open PMI_FD is the inner one's. So is a
// closed one that was set after the namespace: a wrapper closed it, which is an error.
func offeredNamespace() string {
	namespace := os.Getenv(envNamespace)
	if namespace == "" || os.Getenv(pmi.EnvFD) == "" {
		return namespace
	}
	if inherit.HasSocket(pmi.EnvFD) || setBefore(envNamespace, pmi.EnvFD) {
		return ""
	}
	return namespace
}

// joinPMI joins by PMI-1, unless that is a job of one rank inside which another launcher
// started this process as one of several.
func joinPMI(ctx context.Context) (Client, error) {
	if envCount(pmi.EnvSize) == 1 {
		for _, claim := range rankClaims() {
			if setBefore(pmi.EnvFD, claim.variable) {
				return nil, claim.outerJobError(pmi.EnvFD)
			}
		}
	}
	return dialPMI(ctx)
}

// joinPMIx joins by PMIx. Any process that knows the namespace can connect as its rank, so
// a job of one rank may be an outer launcher's, which all ranks of the inner one would join.
func joinPMIx(ctx context.Context) (Client, error) {
	c, err := dialPMIx(ctx)
	if err != nil || c.Size() > 1 {
		return c, err
	}
	for _, claim := range rankClaims() {
		if claim.insidePMIxJob() {
			return nil, errors.Join(claim.outerJobError(envNamespace), c.Close())
		}
	}
	return c, nil
}
