package boot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/settings"
)

// maxHostExchange is the largest job whose ranks tell each other their hosts. Each rank
// asks the launcher about every other, so the launcher's work grows with the square.
const maxHostExchange = 1024

// fetchLayout asks which ranks share a host. Launchers leave out a mapping that is too
// long for a value, and have changed its syntax before, so weft can do without it. All
// ranks get the same mapping, and therefore take the same branch.
func (c *pmiClient) fetchLayout(ctx context.Context) (layout, error) {
	mapping, err := c.get(ctx, pmi.MappingKey)
	if err != nil && !errors.Is(err, errRefused) {
		return nil, err
	}
	if hosts, ok := parseMapping(mapping, c.size); ok {
		return hosts, nil
	}
	if c.size > maxHostExchange {
		return separateHosts(c.size), nil
	}
	return c.exchangeHosts(ctx)
}

// exchangeHosts publishes this rank's host, waits for all ranks to, and reads theirs.
func (c *pmiClient) exchangeHosts(ctx context.Context) (layout, error) {
	limit := replyTimeout // with a bad setting, Init fails as soon as this returns
	if s, err := settings.FromEnv(); err == nil {
		limit = s.InitTimeout
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("not every rank called Init within %v (WEFT_INIT_TIMEOUT): %w", limit, context.DeadlineExceeded))
	defer cancel()
	if _, err := c.call(ctx, "put", "put_result", c.kvsField, "key="+hostKey(c.rank), "value="+hostDigest()); err != nil {
		return nil, err
	}
	if _, err := c.call(ctx, "barrier_in", "barrier_out"); err != nil {
		return nil, err
	}
	return layoutByHostName(c.size, func(rank int) (string, error) { return c.get(ctx, hostKey(rank)) }), nil
}

func hostKey(rank int) string { return "weft-host-" + strconv.Itoa(rank) }

// hostDigest names this host by its name and its kernel's boot id, since two machines
// may have the same name.
func hostDigest() string {
	name, _ := os.Hostname()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%.16x", sha256.Sum256(append(bootID, name...)))
}
