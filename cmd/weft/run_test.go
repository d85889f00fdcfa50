package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

func TestABadCommandLineNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"-n 2", 2, "no program"},
		{"true", 2, "-n N"},
		{"-n 0 true", 2, "from 1 to 4096"},
		{"-n -3 true", 2, "from 1 to 4096"},
		{"-n 1000000 true", 2, "from 1 to 4096"},
		{"-n four true", 2, "whole number"},
		{"-n 2 --bind socket true", 2, "auto, core or none"},
		{"-n 2 --transport pigeon true", 2, "shm"},
		{"-n 2 --timeout soon true", 2, "such as 30s"},
		{"-n 2 --grace -1 true", 2, "such as 30s"},
		{"-n 2 --profile --tag-output true", 2, "needs the name of a folder"},
		{"-n 2 --profile ON true", 2, "this takes a folder"},
		{"-n 2 --hosts a true", 2, "--hosts"},
		{"-n 2 no-such-program", 127, `"no-such-program"`},
		{"-n 2 ./no/such/program", 127, "no such file"},
		{"-n 2 /dev/null", 126, "permission denied"},
		{"-n 2 nothing.go", 1, "cannot build nothing.go"},
	} {
		p := weft(t, strings.Fields("run "+c.args)...).requireExit(t, c.status)
		require.Contains(t, p.stderr.String(), c.want, c.args)
	}
}

func TestFlagsAfterTheProgramAreItsOwn(t *testing.T) {
	for _, flags := range []string{"-n 2", "-n2", "-np 2", "-np=2", "--np 02", "--bind NONE --timeout 900 -np 2 --", "--transport SHM -np 2"} {
		p := weft(t, strings.Fields("run "+flags+" echo x -np 3 --bind")...).requireExit(t, 0)
		require.Equal(t, strings.Repeat("x -np 3 --bind\n", 2), p.stdout.String(), flags)
	}
}

func TestTheNameWeftMeansOurselves(t *testing.T) {
	p := weft(t, "run", "-n", "1", "weft", "version")
	p.Env = append(os.Environ(), "PATH=")
	require.Equal(t, version()+"\n", p.requireExit(t, 0).stdout.String())
}

func TestInputArrivesOnceAndThenEnds(t *testing.T) {
	input := make([]byte, 10<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	onEachTransport(t, func(t *testing.T, transport string) {
		p := runScenario(t, "read-slowly", 2, transport)
		p.Stdin = bytes.NewReader(input)
		output := p.requireExit(t, 0).stdout.String()
		require.Contains(t, output, fmt.Sprintf("rank 0 read %d bytes, %x\n", len(input), sha256.Sum256(input)))
		require.Contains(t, output, "rank 1 read 0 bytes")
	})
}

// Shells pass "3<file" and "<(command)" as descriptors: zsh from 11, bash from 63.
func TestEveryRankGetsTheShellsDescriptors(t *testing.T) {
	const ranks = 2
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer null.Close()
	const script = `for fd in 3 10 11 63; do [ /dev/fd/$fd -ef /dev/null ] || exit $fd; done; exec "$@"`
	p := weft(t, append([]string{"run", "-n", strconv.Itoa(ranks), "bash", "-c", script, "bash"}, scenario.Argv("hello")...)...)
	p.ExtraFiles = make([]*os.File, 64-3)
	for _, fd := range []int{3, 10, 11, 63} {
		p.ExtraFiles[fd-3] = null
	}
	require.Equal(t, ranks, strings.Count(p.requireExit(t, 0).stdout.String(), "\n"))
}

func TestNoLineIsLostToASlowReader(t *testing.T) {
	onEachTransport(t, func(t *testing.T, transport string) {
		p := runScenario(t, "print", 4, transport, "--tag-output")
		var next [4]int
		for lines, count := p.startReading(t), 0; lines.Scan(); count++ {
			rank := int(lines.Text()[1]-'0') % len(next)
			require.Equal(t, fmt.Sprintf("[%d] rank %[1]d line %d", rank, next[rank]), lines.Text())
			if next[rank]++; count%1000 == 0 {
				time.Sleep(25 * time.Millisecond)
			}
		}
		p.requireExit(t, 0)
		require.Equal(t, [4]int{scenario.Lines, scenario.Lines, scenario.Lines, scenario.Lines}, next)
	})
}

func TestOutputWaitsForItsReaderAfterTheRanksHaveGone(t *testing.T) {
	t.Parallel()
	const lines = 12000 // fills our pipe, and fits in each rank's
	p := weft(t, "run", "-n", "4", "seq", strconv.Itoa(lines))
	output, count := p.startReading(t), 0
	for time.Sleep(time.Second); output.Scan(); {
		count++
	}
	p.requireExit(t, 0)
	require.Equal(t, 4*lines, count)
}

func TestChildrenOfARankLeaveItsJobAlone(t *testing.T) {
	onEachTransport(t, func(t *testing.T, transport string) { runScenario(t, "children", 2, transport).requireExit(t, 0) })
}

// sourceTree writes a module whose program prints its path and its arguments, and
// with the argument "wait" does not exit. It prepares p to run there, and returns
// p's temporary directory.
func sourceTree(t *testing.T, p *process) (tmp string) {
	p.Dir, tmp = t.TempDir(), t.TempDir()
	p.Env = append(os.Environ(), "TMPDIR="+tmp, "GOTMPDIR=")
	for name, text := range map[string]string{
		"go.mod":         "module example.com/m\n",
		"lib/lib.go":     "package lib\n",
		"broken/main.go": "package main\nfunc main() { oops }\n",
		"app/main.go": `package main
			import ("fmt"; "os"; "time")
			func main() {
				fmt.Println(os.Args)
				if os.Args[1] == "wait" { time.Sleep(time.Hour) }
			}`,
	} {
		path := filepath.Join(p.Dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return tmp
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

func TestSourceIsBuiltOnceAndRemoved(t *testing.T) {
	for _, source := range []string{"./app", "app/", "app/main.go", "example.com/m/app"} {
		p := weft(t, "run", "-n", "2", source, "a", "b.go")
		tmp := sourceTree(t, p)
		first, second, _ := strings.Cut(p.requireExit(t, 0).stdout.String(), "\n")
		require.Regexp(t, `/(app|main) a b\.go]$`, first, source)
		require.Equal(t, first+"\n", second, "both ranks run one file")
		require.True(t, isEmpty(tmp))
	}
}

func TestSourceThatIsNoProgramIsAnError(t *testing.T) {
	for source, want := range map[string]string{"./broken": "undefined: oops", "./lib": "no main packages", "app": "write ./app"} {
		p := weft(t, "run", "-n", "2", source)
		tmp := sourceTree(t, p)
		require.Error(t, p.Run())
		require.Equal(t, 1, strings.Count(p.stderr.String(), want), "%s: %s", source, &p.stderr)
		require.True(t, isEmpty(tmp))
	}
}

// BenchmarkRing starts and ends a job whose ranks pass one message round a ring.
func BenchmarkRing(b *testing.B) {
	for _, ranks := range []int{2, 16, 64, 128} {
		b.Run(strconv.Itoa(ranks), func(b *testing.B) {
			var pss float64
			for b.Loop() {
				_, err := fmt.Fscan(&runScenario(b, "footprint", ranks).requireExit(b, 0).stdout, &pss)
				require.NoError(b, err)
			}
			perJob := b.Elapsed().Seconds() * 1000 / float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(perJob, "ms/job")
			b.ReportMetric(perJob/float64(ranks), "ms/rank")
			b.ReportMetric(pss/1024, "MiB-PSS/rank")
		})
	}
}

func TestAMisspeltSettingIsNamedOnce(t *testing.T) {
	p := runScenario(t, "read-slowly", 2)
	p.Env = append(os.Environ(), "WEFT_TRANSPROT=shm")
	require.Equal(t, 1, strings.Count(p.requireExit(t, 0).stderr.String(), "WEFT_TRANSPROT"), p.stderr.String())
}
