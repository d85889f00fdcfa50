package boot

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// Spawner is a [Client] whose launcher can be asked for more ranks.
type Spawner interface {
	spawn.Launcher
	// Origin returns the name of the port of the ranks that spawned this one, if any did, and the
	// number by which the launcher knows this world's rank 0.
	Origin() (parent string, firstNumber int)
}

// origin implements [Spawner.Origin].
type origin struct {
	parent      string
	firstNumber int
}

func (o *origin) Origin() (string, int) { return o.parent, o.firstNumber }

// fetchOrigin takes a missing key for no parent, since the variable may be an outer job's.
func (c *pmiClient) fetchOrigin(ctx context.Context) (err error) {
	if envCount(pmi.EnvSpawned) < 1 {
		return nil
	}
	c.parent, err = c.get(ctx, pmi.ParentKey)
	if err == nil && c.isWeftRun() {
		var number string
		number, err = c.get(ctx, pmi.FirstNumberKey)
		c.firstNumber, _ = strconv.Atoi(number)
	}
	if errors.Is(err, errRefused) {
		return nil
	}
	return err
}

func (c *pmiClient) isWeftRun() bool { return c.kvsField == "kvsname=weft" }

// Local implements [spawn.Launcher].
func (c *pmiClient) Local() bool { return c.isWeftRun() }

// Spawn implements [spawn.Launcher].
func (c *pmiClient) Spawn(ctx context.Context, r spawn.Request) (spawn.Children, error) {
	r, err := r.Resolved()
	if err != nil {
		return nil, err
	}
	if c.isWeftRun() {
		return c.spawnByWeftRun(r)
	}
	for i := range r.Commands {
		if err := makePlain(&r.Commands[i], len(r.Commands) > 1 && os.Getenv(envSlurmJob) != ""); err != nil {
			return nil, errs.Invalid("command %d %v", i, err)
		}
	}
	// To give up on the reply would break the connection, which the job still needs.
	return spawn.Unwatched{}, awaitCall(ctx, func() error {
		_, err := c.requestSpawn(r, false)
		return err
	})
}

func (c *pmiClient) requestSpawn(r spawn.Request, extended bool) (pmi.Line, error) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	return c.request(ctx, "spawn", "spawn_result", func() error { return c.conn.WriteSpawn(r, extended) })
}

// These are what Hydra and Slurm take.
const (
	maxPlainWord  = 900
	maxPlainWords = 100
	// special has the characters that the newest Hydra unescapes, or that mean something in the
	// file to which Slurm writes several commands.
	special = `\"'%#`
)

// envSlurmJob is set by "srun --mpi=pmi2" alone.
const envSlurmJob = "PMI_JOBID"

// makePlain fits a command to PMI-1, which has no variables and cannot quote. Slurm also ignores
// the info of a request that has several commands. What is missing is left to env(1).
func makePlain(c *spawn.Command, losesInfo bool) error {
	var options []string
	if losesInfo {
		options = []string{"--chdir=" + c.Info[spawn.KeyDir]}
		delete(c.Info, spawn.KeyDir)
	}
	if len(options)+len(c.Env) > 0 {
		if strings.Contains(c.Path, "=") {
			return fmt.Errorf("has the program %q, which env(1) would take for a variable", c.Path)
		}
		c.Path, c.Args, c.Env = "/usr/bin/env", slices.Concat(options, []string{"--"}, c.Env, []string{c.Path}, c.Args), nil
	}
	words := c.Words()
	if len(words) > maxPlainWords {
		return fmt.Errorf("has more than %d arguments, variables and keys, which is the limit under this launcher; pass the rest in a message", maxPlainWords)
	}
	if i := slices.IndexFunc(words, isNotPlain); i >= 0 {
		return fmt.Errorf("has the text %.80q, but this launcher cannot carry one that is empty, is longer than %d bytes, or has white space or one of %s; "+
			"pass it in a message, or start the job with \"weft run\"", words[i], maxPlainWord, special)
	}
	if i := slices.IndexFunc(words, isSyntax); i >= 0 {
		return fmt.Errorf("has the text %.80q, which this launcher may take for the end of the command; pass it in a message, or start the job with \"weft run\"", words[i])
	}
	if strings.HasPrefix(c.Path, "-") {
		return fmt.Errorf("has the program %q, which this launcher may take for an option; give its absolute path", c.Path)
	}
	return nil
}

// isSyntax reports whether a word would end a command early. Slurm looks for the last line of a
// request anywhere in it, and gives the arguments to srun, which starts another program after a colon.
func isSyntax(word string) bool { return word == ":" || strings.HasSuffix(word, "endcmd") }

func isNotPlain(word string) bool {
	return word == "" || len(word) > maxPlainWord || strings.ContainsAny(word, special) ||
		strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

func (c *pmiClient) spawnByWeftRun(r spawn.Request) (spawn.Children, error) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	if _, err := c.get(ctx, pmi.ExtendedKey); errors.Is(err, errRefused) {
		return nil, errors.New("this \"weft run\" is too old to start more ranks: install the release that the program was built with")
	}
	reply, err := c.requestSpawn(r, true)
	if err == nil {
		err = failureIn(reply)
	}
	if err != nil {
		return nil, err
	}
	return weftRunChildren{c, "world=" + reply["world"]}, nil
}

func failureIn(reply pmi.Line) error {
	if text, _ := url.QueryUnescape(reply["failure"]); text != "" {
		return errors.New(text)
	}
	return nil
}

// weftRunChildren are the [spawn.Children] of "weft run".
type weftRunChildren struct {
	client *pmiClient
	world  string // the field that names them
}

// watchInterval spaces the questions about children. A reply that waited for news would keep the
// rank from looking up its peers meanwhile.
const watchInterval = 20 * time.Millisecond

func (w weftRunChildren) Watch(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
		if err := w.ask(pmi.CmdWatch, w.world); err != nil {
			return err
		}
	}
}

func (w weftRunChildren) Settle(joined bool) error {
	return w.ask(pmi.CmdSettle, w.world, fmt.Sprint("joined=", joined))
}

func (w weftRunChildren) ask(cmd string, fields ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	reply, err := w.client.call(ctx, cmd, cmd, fields...)
	if err != nil {
		return err
	}
	return failureIn(reply)
}
