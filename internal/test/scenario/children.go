package scenario

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/job/monitor"
	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/mpi"
)

// children has rank 0 run 50 child processes while 8 MiB messages go round the
// ring. It fails if a message is damaged, if a child inherits a descriptor of
// the library's, or if a child that calls Init is not a job of one rank.
func children() {
	// Some launchers leak descriptors of their own.
	allowed, err := childDescriptors()
	if err != nil {
		log.Fatal(err)
	}
	allowed = slices.DeleteFunc(allowed, func(fd string) bool {
		number, _, _ := strings.Cut(fd, " ")
		return number == os.Getenv(pmi.EnvFD) || number == os.Getenv(monitor.EnvFD)
	})
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		var done atomic.Bool
		outcome := make(chan error, 1)
		go func() {
			defer done.Store(true)
			if world.Rank() != 0 {
				outcome <- nil
				return
			}
			outcome <- runChildren(allowed)
		}()
		if err := transferUntil(ctx, world, &done); err != nil {
			return err
		}
		return <-outcome
	})
}

func transferUntil(ctx context.Context, world *mpi.Comm, done *atomic.Bool) error {
	const size = 8 << 20
	pattern := func(rank, round int) []byte { return bytes.Repeat([]byte{byte(rank), byte(round)}, size/2) }
	left, _ := neighbors(world)
	in := make([]byte, size)
	for round, busy := 0, 1; busy > 0; round++ {
		err := shift(ctx, world, pattern(world.Rank(), round), in)
		if err != nil {
			return err
		}
		if !bytes.Equal(in, pattern(left, round)) {
			return fmt.Errorf("message %d is damaged", round)
		}
		if busy = 1; done.Load() {
			busy = 0
		}
		if busy, err = mpi.AllreduceValue(ctx, world, busy, mpi.Max); err != nil {
			return err
		}
	}
	return nil
}

func runChildren(allowed []string) error {
	for child := range 50 {
		if child%25 == 10 {
			if err := checkChildIsAlone(); err != nil {
				return err
			}
			continue
		}
		inherited, err := childDescriptors()
		if err != nil {
			return err
		}
		for _, fd := range inherited {
			if !slices.Contains(allowed, fd) {
				return fmt.Errorf("a child inherited descriptor %s", fd)
			}
		}
	}
	return nil
}

func checkChildIsAlone() error {
	argv := Argv("hello")
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("a child that called Init: %w: %s", err, output)
	}
	if string(output) != "rank 0 of 1\n" {
		return fmt.Errorf("a child that called Init said %q", output)
	}
	return nil
}

// childDescriptors returns "NUMBER -> TARGET" for what a child inherits beyond
// its standard streams.
func childDescriptors() ([]string, error) {
	listing, err := exec.Command("ls", "-l", "/proc/self/fd/").Output()
	var inherited []string
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		arrow := slices.Index(fields, "->")
		if arrow < 1 || slices.Contains([]string{"0", "1", "2"}, fields[arrow-1]) || strings.HasSuffix(line, "/fd\n") {
			continue // the last is the directory that ls reads
		}
		inherited = append(inherited, strings.Join(fields[arrow-1:], " "))
	}
	return inherited, err
}
