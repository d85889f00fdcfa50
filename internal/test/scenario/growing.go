package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// arguments are those that follow the scenario's name.
func arguments() []string { return os.Args[3:] }

func command(ranks int, name string, args ...string) mpi.Command {
	argv := Argv(name)
	return mpi.Command{Path: argv[0], Args: append(argv[1:], args...), Ranks: ranks}
}

// parentOrSpawn returns the communicator of a job and the one that it spawns, on the ranks of both.
func parentOrSpawn(ctx context.Context, world *mpi.Comm, cmds ...mpi.Command) (*mpi.Comm, error) {
	if parent := world.Job().Parent(); parent != nil {
		return parent, nil
	}
	return world.Spawn(ctx, world.Size()-1, cmds...)
}

// spawnAndCompute spawns three ranks by two commands, and the last of those spawns one more.
func spawnAndCompute(ctx context.Context, world *mpi.Comm) error {
	all, err := parentOrSpawn(ctx, world, command(1, "spawn", "a"), command(2, "spawn", "b"))
	if err == nil && !slices.Contains(arguments(), "c") {
		all, err = all.Spawn(ctx, all.Size()-1, command(1, "spawn", "c"))
	}
	if err != nil {
		return err
	}
	return compute(ctx, all)
}

// Spawned returns the lines that "spawn" prints, in order, if it is started on so many ranks.
func Spawned(first int) (lines []string) {
	args, worlds := append(slices.Repeat([]string{""}, first), "a", "b", "b", "c"), append(slices.Repeat([]int{first}, first), 3, 3, 3, 1)
	for rank, size := 0, len(args); rank < size; rank++ {
		lines = append(lines, fmt.Sprintf("%d of %d [%s]: world of %d, sum %d", rank, size, args[rank], worlds[rank], size*(size-1)/2))
	}
	return lines
}

// compute uses long messages, collectives and a window. Each rank prints "R of N ARGS: world of W, sum S".
func compute(ctx context.Context, all *mpi.Comm) error {
	if err := all.Barrier(ctx); err != nil {
		return err
	}
	out, in := slices.Repeat([]byte{byte(all.Rank())}, 1<<20), make([]byte, 1<<20)
	if err := shift(ctx, all, out, in); err != nil {
		return err
	}
	if left, _ := neighbors(all); in[len(in)-1] != byte(left) {
		return errors.New("a long message has the wrong data")
	}
	for range 20 { // The later ones use shared memory.
		if err := all.Barrier(ctx); err != nil {
			return err
		}
	}
	window, err := mpi.NewWindow[int](ctx, all, 1)
	if err != nil {
		return err
	}
	if _, err := mpi.FetchAndOp(ctx, window, all.Rank(), 0, 0, mpi.AtomicSum); err != nil {
		return err
	}
	if err := all.Barrier(ctx); err != nil {
		return err
	}
	sum, err := mpi.FetchAndOp(ctx, window, 0, 0, 0, mpi.AtomicLoad)
	if err != nil {
		return err
	}
	fmt.Printf("%d of %d %v: world of %d, sum %d\n", all.Rank(), all.Size(), arguments(), all.Job().World().Size(), sum)
	return window.Close(ctx)
}

// spawnOften has each rank spawn a child alone and meet it in a barrier, as often as its argument
// says. Children print "child". It fails if a rank is left with more than it had after the first.
func spawnOften(ctx context.Context, world *mpi.Comm) error {
	if parent := world.Job().Parent(); parent != nil {
		fmt.Println("child")
		return parent.Barrier(ctx)
	}
	var times int
	if _, err := fmt.Sscan(arguments()[0], &times); err != nil {
		return err
	}
	self, err := world.Split(ctx, world.Rank(), 0)
	if err != nil {
		return err
	}
	before := holdings()
	for range times {
		both, err := self.Spawn(ctx, 0, command(1, "spawn-often"))
		if err == nil {
			err = both.Barrier(ctx)
		}
		if err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(time.Minute); !atMost(holdings(), before); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("descriptors, shared mappings and goroutines were %v, and are %v", before, holdings())
		}
	}
	return world.Barrier(ctx)
}

func holdings() [3]int {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	return [3]int{len(descriptors), strings.Count(string(mappings), "memfd:"), runtime.NumGoroutine()}
}

func atMost(a, b [3]int) bool { return a[0] <= b[0] && a[1] <= b[1] && a[2] <= b[2] }

// AwkwardTexts are what "spawn-text" tries to give to a child.
var AwkwardTexts = []string{"plain", "a=b", "$(id);*&|", `"'\%t#`, "two words", " ", "", "tab\there", "x\nendcmd\ncmd=abort\n", "\xff\xfe", strings.Repeat("long", 2000)}

// spawnWithText gives each text to a child as an argument, in a variable, in the name of its directory
// and in Info. For each, rank 0 prints "arrived" or "refused". Its arguments are a directory and,
// to ask for two commands at a time, another word.
func spawnWithText(ctx context.Context, world *mpi.Comm) error {
	if parent := world.Job().Parent(); parent != nil {
		dir, err := os.Getwd()
		return errors.Join(err, parent.Send(ctx, mpi.Slice(fmt.Appendf(nil, "%q %q %q", arguments(), os.Getenv("TEXT"), dir)), 0, 0))
	}
	for _, text := range AwkwardTexts {
		dir := filepath.Join(arguments()[0], fmt.Sprintf("d%.100s", text))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		cmd := command(1, "spawn-text", text, "last")
		cmd.Env, cmd.Info = []string{"TEXT=" + text}, map[string]string{"WDir": dir, "note": text}
		both, err := world.Spawn(ctx, 0, slices.Repeat([]mpi.Command{cmd}, len(arguments()))...)
		if errors.Is(err, mpi.ErrInvalid) {
			fmt.Println("refused")
			continue
		} else if err != nil {
			return err
		}
		for child := 1; child < both.Size(); child++ {
			got := make([]byte, 1<<16)
			status, err := both.Recv(ctx, mpi.Slice(got), child, 0)
			if want := fmt.Sprintf("%q %q %q", []string{text, "last"}, text, dir); err != nil || string(got[:status.Bytes]) != want {
				return errors.Join(err, fmt.Errorf("the child got %s in place of %s", got[:status.Bytes], want))
			}
		}
		fmt.Println("arrived")
	}
	return nil
}

// spawnBadCommands tries the commands that its arguments name, and each rank prints their errors. It
// then goes on as "spawn", unless its last argument is "only".
func spawnBadCommands(ctx context.Context, world *mpi.Comm) error {
	good := command(1, "spawn", "a")
	inDir := func(key, value string) mpi.Command {
		return mpi.Command{Path: good.Path, Args: good.Args, Ranks: 1, Info: map[string]string{key: value}}
	}
	shell := func(script string) mpi.Command {
		return mpi.Command{Path: "sh", Args: []string{"-c", script}, Ranks: 1}
	}
	bad := map[string]mpi.Command{
		"program": {Path: "./no-such-program", Ranks: 1}, "wdir": inDir("wdir", "/no/such/dir"), "host": inDir("host", "elsewhere.invalid"),
		"many": command(5000, "hello"), "fails": shell("exit 3"), "ends": shell("exit 0"), "hangs": shell("exec sleep 600"), "stalls": shell("exec sleep 600"), "good": good,
	}
	for _, name := range arguments() {
		if name == "only" {
			return world.Barrier(ctx)
		}
		limited, cancel := context.WithCancel(ctx)
		if name == "hangs" && world.Rank() == 0 {
			time.AfterFunc(300*time.Millisecond, cancel)
		}
		_, err := world.Spawn(limited, 0, good, bad[name])
		cancel()
		fmt.Printf("%s: %v\n", name, err)
	}
	all, err := world.Spawn(ctx, 0, command(1, "spawn", "c"))
	if err != nil {
		return err
	}
	return compute(ctx, all)
}

// spawnOther spawns one rank, and runs the scenario that its argument names on both jobs' communicator.
func spawnOther(ctx context.Context, world *mpi.Comm) error {
	all, err := parentOrSpawn(ctx, world, command(1, "spawn-other", arguments()...))
	if err != nil {
		return err
	}
	return map[string]body{"hang-announced": announceAndHang, "checkpoint": checkpoint, "abort": abortOneSide}[arguments()[0]](ctx, all)
}

// abortOneSide has the spawned rank abort, or else the first parent if the last argument is "parent".
// The others do nothing that its death would end.
func abortOneSide(ctx context.Context, all *mpi.Comm) error {
	if err := all.Barrier(ctx); err != nil {
		return err
	}
	culprit := all.Size() - 1
	if slices.Contains(arguments(), "parent") {
		culprit = 0
	}
	if all.Rank() == culprit {
		all.Job().Abort(7, ErrPlanned)
	}
	time.Sleep(time.Hour)
	return nil
}

// spawnAndLose spawns a rank that exits with 3 while its root waits for it, and the others for the root.
func spawnAndLose(ctx context.Context, world *mpi.Comm) error {
	all, err := parentOrSpawn(ctx, world, command(1, "spawn-and-lose"))
	if err != nil {
		return err
	}
	child := all.Size() - 1
	if all.Rank() == child {
		for range child {
			_, _ = all.Recv(ctx, mpi.Buffer{}, mpi.AnySource, 0) // It waits until all have returned from Spawn.
		}
		os.Exit(3)
	}
	if err := all.Send(ctx, mpi.Buffer{}, child, 0); err != nil {
		return err
	}
	_, err = all.Recv(ctx, mpi.Buffer{}, max(all.Rank()+1, child-1), 0)
	return err
}

// accept prints a port's name, and computes with the job that connects.
func accept(ctx context.Context, world *mpi.Comm) (err error) {
	var port *mpi.Port
	if world.Rank() == 0 {
		if port, err = world.Job().Listen(); err != nil {
			return err
		}
		fmt.Println(port.Name())
	}
	all, err := world.Accept(ctx, port, 0)
	if err != nil {
		return err
	}
	if err := links(ctx, all); err != nil {
		return err
	}
	return compute(ctx, all)
}

// connect is the other side of accept. The name is in the variable PORT_NAME.
func connect(ctx context.Context, world *mpi.Comm) error {
	all, err := world.Connect(ctx, os.Getenv("PORT_NAME"), 0)
	if err != nil {
		return err
	}
	if err := links(ctx, all); err != nil {
		return err
	}
	return compute(ctx, all)
}
