package boot

import (
	"fmt"
	"os"
	"strings"
)

// A rankClaim is a launcher's sign that this process may be one of several ranks.
type rankClaim struct {
	launcher *launcher
	variable string // the variable that shows it
}

// rankClaims returns the claims in the environment, except those that an ancestor of this
// process has answered by joining a job.
func rankClaims() (claims []rankClaim) {
	for i := range launchers {
		l := &launchers[i]
		if variable := l.claimingVariable(); variable != "" && !strings.Contains(os.Getenv(envJoined), l.identity()) {
			claims = append(claims, rankClaim{l, variable})
		}
	}
	return claims
}

// insidePMIxJob reports whether c's launcher ran inside the PMIx job of one rank that the
// environment offers. The ancestors cannot show that of a launcher that uses a daemon, so
// if that one certainly started several ranks, they must show the opposite.
func (c rankClaim) insidePMIxJob() bool {
	if c.launcher.byDaemon && envCount(c.variable) > 0 {
		return !setBefore(c.variable, envNamespace)
	}
	return setBefore(envNamespace, c.variable)
}

func (c rankClaim) String() string {
	return fmt.Sprintf("%s started this process as a rank (%s)", c.launcher.name, envEntry(c.variable))
}

func (c rankClaim) noProtocolError() error {
	return fmt.Errorf("%v, but it has neither PMI-1 (PMI_FD) nor PMIx (PMIX_NAMESPACE) to find the others by: %s; "+
		"for a job of one rank, start it with \"weft run -n 1\"", c, c.launcher.cure)
}

// outerJobError is for an offer, made by the named variable, to join a job of one rank.
func (c rankClaim) outerJobError(offer string) error {
	return fmt.Errorf("%v, but %s leads to a job of one rank, which seems to be an outer launcher's: unset %s before the inner launcher, and %s",
		c, offer, offer, c.launcher.cure)
}
