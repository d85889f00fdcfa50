package rendezvous

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
)

const (
	// MaxMembers is the most processes that may meet. Member 0 sends each of them the
	// addresses of all, so its work grows with the square of their number.
	MaxMembers = 16384
	// MaxRanks is the most ranks that the members may have between them.
	MaxRanks = 1 << 20
	// AnyIndex asks for whichever place is left when the job starts.
	AnyIndex = -1
)

// The variables of Kubernetes and of torchrun.
const (
	EnvCompletionIndex = "JOB_COMPLETION_INDEX"
	EnvWorldSize       = "WORLD_SIZE"
	envRank            = "RANK"
	envMasterAddr      = "MASTER_ADDR"
	envMasterPort      = "MASTER_PORT"
	envAgentStore      = "TORCHELASTIC_USE_AGENT_STORE"
)

// Config says which job a process joins, and as what.
type Config struct {
	Address string // where member 0 listens, as HOST:PORT
	Token   settings.Secret
	Index   int // from 0, or AnyIndex
	Terms

	InitTimeout, PeerTimeout time.Duration
}

// Terms are what all members of a job must have in common.
type Terms struct {
	Members   int
	RanksEach int  // Member i has the ranks from i*RanksEach on.
	Nodes     bool // The members are launchers, and not ranks.
	Version   int  // the wire version
	KeepGoing bool // The loss of a member does not end the job.
}

// Ranks returns the size of the job.
func (t Terms) Ranks() int { return t.Members * t.RanksEach }

// unit is what messages call a member.
func (t Terms) unit() string {
	if t.Nodes {
		return "node"
	}
	return "rank"
}

func (t Terms) name(index int) string { return fmt.Sprint(t.unit(), " ", index) }

// indexSetting is how a user gives a member its place.
func (t Terms) indexSetting() string {
	if t.Nodes {
		return "--node-rank"
	}
	return settings.EnvRank
}

// A given is a value that the user gave, with the name of its variable or flag.
type given struct{ name, text string }

func variable(name string) given { return given{name, strings.TrimSpace(os.Getenv(name))} }

// or returns g, or other if g is blank and other is not.
func (g given) or(other given) given {
	if g.text == "" && other.text != "" {
		return other
	}
	return g
}

func (g given) number(least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(g.text))
	if err != nil || n < least || n > most {
		return 0, errs.Invalid("%s: %q is not a whole number from %d to %d", g.name, g.text, least, most)
	}
	return n, nil
}

// ForRank returns the configuration of a process that is one rank.
func ForRank(s settings.Settings, version int) (Config, error) {
	size, rank := given{settings.EnvSize, s.Size}, given{settings.EnvRank, s.Rank}
	if meansTorchrun(s.Rendezvous) {
		size, rank = size.or(variable(EnvWorldSize)), rank.or(variable(envRank))
	}
	if size.text == "" {
		return Config{}, errs.Invalid("%s is set, but not the number of ranks: set %s", settings.EnvRendezvous, settings.EnvSize)
	}
	members, err := size.number(1, MaxMembers)
	if asked, _ := strconv.Atoi(size.text); asked > MaxMembers {
		return Config{}, fmt.Errorf(`%w; for more ranks than that, start those of each host with "weft run --nodes"`, err)
	} else if err != nil {
		return Config{}, err
	}
	return newConfig(s, given{settings.EnvRendezvous, s.Rendezvous}, rank, Terms{Members: members, RanksEach: 1, Version: version})
}

// NodeFlags holds the text of the flags of "weft run" that make it one node of several.
type NodeFlags struct{ Nodes, NodeRank, Rendezvous string }

// ForNode returns the configuration of a launcher that has so many ranks.
func ForNode(s settings.Settings, flags NodeFlags, ranks, version int) (Config, error) {
	nodes, err := given{"--nodes", flags.Nodes}.number(1, min(MaxMembers, MaxRanks/max(ranks, 1)))
	if err != nil {
		return Config{}, err
	}
	address := given{"--rendezvous", flags.Rendezvous}.or(given{settings.EnvRendezvous, s.Rendezvous})
	if address.text == "" {
		return Config{}, errs.Invalid("where do the nodes meet? --nodes needs --rendezvous HOST:PORT, or %s", settings.EnvRendezvous)
	}
	return newConfig(s, address, given{"--node-rank", flags.NodeRank}, Terms{Members: nodes, RanksEach: ranks, Nodes: true, Version: version})
}

func newConfig(s settings.Settings, address, index given, terms Terms) (c Config, err error) {
	terms.KeepGoing = s.KeepGoing
	c = Config{Terms: terms, InitTimeout: s.InitTimeout, PeerTimeout: s.PeerTimeout}
	if c.Address, err = parseAddress(address); err != nil {
		return c, err
	}
	if index = index.or(variable(EnvCompletionIndex)); index.text != "" {
		if c.Index, err = index.number(0, terms.Members-1); err != nil {
			return c, fmt.Errorf("%w: the job's %ss count from 0, and it has %d", err, terms.unit(), terms.Members)
		}
	} else if terms.Members > 1 {
		c.Index = AnyIndex
	}
	c.Token, err = readToken(s)
	return c, err
}

func meansTorchrun(address string) bool {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(address)), "://") == "env"
}

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)

// parseAddress reads HOST:PORT, also after "tcp://", as PyTorch spells it.
func parseAddress(address given) (string, error) {
	if meansTorchrun(address.text) {
		return torchrunAddress(address.name)
	}
	text := strings.TrimSpace(address.text)
	if scheme, rest, found := strings.Cut(text, "://"); found && strings.EqualFold(scheme, "tcp") {
		text = rest
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return "", errs.Invalid("%s: %q is not HOST:PORT: name the first host and a free port on it, as in node0:7400 or [fd00::1]:7400", address.name, address.text)
	}
	return joinAddress(given{address.name, host}, given{address.name + "'s port", port}, 0)
}

func torchrunAddress(name string) (string, error) {
	host, port := variable(envMasterAddr), variable(envMasterPort)
	if host.text == "" || port.text == "" {
		return "", errs.Invalid("%s is env, which needs both %s and %s: set them, or give HOST:PORT", name, host.name, port.name)
	}
	host.text = strings.Trim(host.text, "[]")
	if strings.EqualFold(variable(envAgentStore).text, "true") {
		return joinAddress(host, port, 1) // torchrun itself listens on the port.
	}
	return joinAddress(host, port, 0)
}

func joinAddress(host, port given, portOffset int) (string, error) {
	name := strings.TrimSpace(host.text)
	if _, err := netip.ParseAddr(name); err != nil {
		if name = strings.ToLower(name); !hostName.MatchString(name) {
			return "", errs.Invalid("%s: %q is neither a host's name nor an IP address: name the first host", host.name, host.text)
		}
	}
	number, err := port.number(1, 65535-portOffset)
	return net.JoinHostPort(name, strconv.Itoa(number+portOffset)), err
}

// silenceLimit is how long a connection to the coordinator may go unanswered. It is longer
// than the links' limit, so that a program hears of a cut network from them first.
func (c Config) silenceLimit() time.Duration {
	return 2*min(cmp.Or(c.PeerTimeout, time.Minute), 24*time.Hour) + answerTime
}
