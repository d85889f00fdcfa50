// Package settings reads what a user may tune. Each setting is defined once, in a
// table that gives its name, default, meaning and range; the environment, options
// and `weft info` all go through it. A value that cannot be read is an error that
// names the setting, never a default.
package settings

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/errs"
)

// The values of [Settings.Protocol].
const (
	Auto   = "auto"
	Eager  = "eager"
	Stream = "stream"
	Read   = "read"
)

// none is the default of a setting that may be left without a value.
const none = "none"

// These are the settings that flags of "weft run" give to its ranks.
const (
	EnvTransport   = "WEFT_TRANSPORT"
	EnvPeerTimeout = "WEFT_PEER_TIMEOUT"
	EnvInitTimeout = "WEFT_INIT_TIMEOUT"
	EnvKeepGoing   = "WEFT_KEEP_GOING"
)

// EnvProfile is the setting that "weft run --profile" gives to its ranks.
const EnvProfile = "WEFT_PROFILE"

// Settings holds one value for each entry of [All]. A number that is set to
// "auto", and so left to the link, is -1.
type Settings struct {
	Transport, Interface string
	Network              string
	PeerTimeout          time.Duration
	InitTimeout          time.Duration
	BsendPool, MaxAlloc  int64
	MaxPending, Credit   int64
	Protocol             string
	EagerLimit, Fragment int64
	VerbsPort, VerbsGID  int64
	VerbsPKey, VerbsSL   int64
	VerbsTrafficClass    int64
	VerbsAckTimeout      time.Duration // is zero for auto.
	Trace, KeepGoing     bool
	Profile              string // a folder, or empty

	// These stay text until a rendezvous reads them, since under a launcher they do not count.
	Rendezvous, Size, Rank, TokenFile string
	Token                             Secret
}

// Setting describes one setting.
type Setting struct {
	Name, Default, Meaning string
	set                    func(*Settings, string) error
}

// All lists the settings.
var All = []Setting{
	{EnvTransport, Auto, "auto, shm, tcp, tls, fabric[:PROVIDER], fabric-tagged:PROVIDER or verbs[:DEVICE]",
		textOr(Auto, func(s *Settings) *string { return &s.Transport })},
	{"WEFT_NETWORK", Auto, "what the transport auto uses between hosts: tcp, tls, fabric[:PROVIDER] or verbs[:DEVICE]",
		textOr(Auto, func(s *Settings) *string { return &s.Network })},
	{"WEFT_INTERFACE", Auto, "network interfaces to use between hosts: names or CIDRs, with commas",
		textOr(Auto, func(s *Settings) *string { return &s.Interface })},
	{EnvPeerTimeout, "30s", "how long a peer's host may be unreachable before the peer is lost",
		duration(func(s *Settings) *time.Duration { return &s.PeerTimeout })},
	{EnvInitTimeout, "5m", "how long Init waits for the other ranks",
		duration(func(s *Settings) *time.Duration { return &s.InitTimeout })},
	{EnvKeepGoing, "0", "1 lets the job go on when a rank dies, if its launcher leaves the others running",
		onOrOff(func(s *Settings) *bool { return &s.KeepGoing })},
	{"WEFT_BSEND_POOL", "64MiB", "most bytes that buffered sends may hold",
		number(sizeBetween(0, maxSize), func(s *Settings) *int64 { return &s.BsendPool })},
	{"WEFT_MAX_ALLOC", "16GiB", "most that RecvSlice, RecvAppend or a collective allocates for its result",
		number(sizeBetween(0, maxSize), func(s *Settings) *int64 { return &s.MaxAlloc })},
	{"WEFT_MAX_PENDING", "4194304", "most sends pending to one peer",
		number(countBetween(1, 1<<30), func(s *Settings) *int64 { return &s.MaxPending })},
	{"WEFT_CREDIT", "1MiB", "most bytes of eager messages from one peer that may wait for their receives",
		number(sizeBetween(0, 1<<40), func(s *Settings) *int64 { return &s.Credit })},
	{"WEFT_PROTOCOL", Auto, "auto, or force eager, stream or read",
		func(s *Settings, value string) (err error) {
			s.Protocol, err = parseChoice(value, []string{Auto, Eager, Stream, Read})
			return err
		}},
	{"WEFT_EAGER_LIMIT", Auto, "longest message sent before its receive is posted",
		numberOrAuto(sizeBetween(0, maxSize), func(s *Settings) *int64 { return &s.EagerLimit })},
	{"WEFT_FRAGMENT", Auto, "most bytes of a message in one packet",
		numberOrAuto(sizeBetween(1, maxSize), func(s *Settings) *int64 { return &s.Fragment })},
	{"WEFT_VERBS_PORT", Auto, "port of the verbs device, from 1",
		numberOrAuto(countBetween(1, 255), func(s *Settings) *int64 { return &s.VerbsPort })},
	{"WEFT_VERBS_GID", Auto, "index in the port's GID table",
		numberOrAuto(countBetween(0, 255), func(s *Settings) *int64 { return &s.VerbsGID })},
	{"WEFT_VERBS_PKEY", Auto, "key of the InfiniBand partition, such as 0x8001",
		numberOrAuto(codeBetween(1, 0xffff), func(s *Settings) *int64 { return &s.VerbsPKey })},
	{"WEFT_VERBS_SL", "0", "InfiniBand service level",
		number(codeBetween(0, 15), func(s *Settings) *int64 { return &s.VerbsSL })},
	{"WEFT_VERBS_TRAFFIC_CLASS", "0", "RoCE traffic class: 4 times the DSCP, plus the ECN bits",
		number(codeBetween(0, 255), func(s *Settings) *int64 { return &s.VerbsTrafficClass })},
	{"WEFT_VERBS_ACK_TIMEOUT", Auto, "how long the verbs device waits for an acknowledgement before it sends again",
		func(s *Settings, value string) error {
			if normalize(value) == Auto {
				return nil
			}
			return duration(func(s *Settings) *time.Duration { return &s.VerbsAckTimeout })(s, value)
		}},
	{"WEFT_TRACE", "0", "1 logs every packet through log/slog",
		onOrOff(func(s *Settings) *bool { return &s.Trace })},
	{EnvProfile, none, "a folder to which each rank writes where its time went, for weft report",
		func(s *Settings, value string) (err error) {
			s.Profile, err = ParseFolder(value)
			return err
		}},
	{EnvRendezvous, none, "with no launcher, join the job whose rank 0 listens at HOST:PORT; env takes torchrun's variables",
		textOr(none, func(s *Settings) *string { return &s.Rendezvous })},
	{EnvSize, none, "number of ranks that meet at the rendezvous",
		textOr(none, func(s *Settings) *string { return &s.Size })},
	{EnvRank, Auto, "this process's rank; auto is JOB_COMPLETION_INDEX, or else the order of arrival",
		textOr(Auto, func(s *Settings) *string { return &s.Rank })},
	{EnvToken, none, "the job's secret, of 32 characters or more",
		textOr(none, func(s *Settings) *string { return (*string)(&s.Token) })},
	{EnvTokenFile, none, "a file that holds the job's secret",
		textOr(none, func(s *Settings) *string { return &s.TokenFile })},
}

// FromEnv returns the settings that the environment gives.
func FromEnv() (Settings, error) { return Load(nil) }

// Override is a value given by the program. Name may lack the WEFT_ prefix.
type Override struct{ Name, Value string }

// Load returns the settings given by the overrides, or else by the environment, or
// else by default. A blank value, in either, counts as not given.
func Load(overrides []Override) (s Settings, err error) {
	values := map[string]string{}
	for _, setting := range All {
		values[setting.Name] = setting.Getenv()
	}
	for _, o := range overrides {
		name := prefix + strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(o.Name)), prefix)
		if _, known := values[name]; !known {
			return s, errs.Invalid("there is no setting %q; the settings are %s", o.Name, strings.Join(names(), ", "))
		}
		values[name] = cmp.Or(strings.TrimSpace(o.Value), values[name])
	}
	for _, setting := range All {
		if err := setting.set(&s, setting.Effective(values[setting.Name])); err != nil {
			return s, errs.Invalid("%s: %v", setting.Name, err)
		}
	}
	return s, nil
}

// Effective returns value without the space around it, or the default if it is blank.
func (s Setting) Effective(value string) string {
	if value = strings.TrimSpace(value); value == "" {
		return s.Default
	}
	return value
}

func names() (all []string) {
	for _, setting := range All {
		all = append(all, setting.Name)
	}
	return all
}

func onOrOff(field func(*Settings) *bool) func(*Settings, string) error {
	return func(s *Settings, value string) (err error) {
		*field(s), err = parseSwitch(value)
		return err
	}
}

// textOr returns the setter of a string, in which the word unset becomes the empty string.
func textOr(unset string, field func(*Settings) *string) func(*Settings, string) error {
	return func(s *Settings, value string) error {
		if normalize(value) != unset {
			*field(s) = value
		}
		return nil
	}
}

func duration(field func(*Settings) *time.Duration) func(*Settings, string) error {
	return func(s *Settings, value string) (err error) {
		if *field(s), err = ParseDuration(value); err == nil && *field(s) == 0 {
			return fmt.Errorf("%q is no time at all: write one such as 30s", value)
		}
		return err
	}
}

func number(parse parser, field func(*Settings) *int64) func(*Settings, string) error {
	return func(s *Settings, value string) (err error) {
		*field(s), err = parse(value)
		return err
	}
}

// numberOrAuto returns the setter of a number, in which "auto" becomes -1.
func numberOrAuto(parse parser, field func(*Settings) *int64) func(*Settings, string) error {
	return func(s *Settings, value string) error {
		if normalize(value) == Auto {
			*field(s) = -1
			return nil
		}
		return number(parse, field)(s, value)
	}
}
