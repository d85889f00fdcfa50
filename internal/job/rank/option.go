package rank

import (
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/mtl"
)

// Option configures [Rank.Open]. Package mpi's Option has the same underlying type, so
// an Option from here converts to one that mpi.Init takes.
type Option struct {
	settings []settings.Override
	link     func(mtl.Config) (mtl.Link, error)
	launch   *Launch
	into     **Rank
}

// WithSetting gives a value to a setting.
func WithSetting(name, value string) Option {
	return Option{settings: []settings.Override{{Name: name, Value: value}}}
}

// WithLink carries all messages to other ranks over the link that open returns.
func WithLink(open func(mtl.Config) (mtl.Link, error)) Option { return Option{link: open} }

// WithLaunch joins the job that l describes, whatever launcher started the process.
func WithLaunch(l Launch) Option { return Option{launch: &l} }

// Into stores the rank in *r once it is open, for a command that looks below package mpi.
func Into(r **Rank) Option { return Option{into: r} }

// Then returns o followed by later, which wins where both set the same thing.
func (o Option) Then(later Option) Option {
	o.settings = append(o.settings[:len(o.settings):len(o.settings)], later.settings...)
	if later.link != nil {
		o.link = later.link
	}
	if later.launch != nil {
		o.launch = later.launch
	}
	if later.into != nil {
		o.into = later.into
	}
	return o
}
