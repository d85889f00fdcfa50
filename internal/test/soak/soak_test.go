package main

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/launch"
)

const rankEnv = "WEFT_TEST_SOAK_RANK"

func TestMain(m *testing.M) {
	if os.Getenv(rankEnv) != "" {
		main()
		return
	}
	m.Run()
}

func TestAShortSoakPasses(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	var output bytes.Buffer
	_, err = launch.Run(t.Context(), launch.Options{
		Ranks: 3, Argv: []string{self, "--duration=2s"}, Env: []string{rankEnv + "=1"}, Transport: "shm", Bind: "none",
		Stdout: &output, Stderr: &output, Timeout: 5 * time.Minute,
	})
	require.NoError(t, err, output.String())
	require.Regexp(t, `[1-9]\d* messages received`, output.String())
	t.Log(output.String())
}

func TestDigestsCatchEveryFault(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var messages [][]byte
	for number := range uint64(40) {
		messages = append(messages, newMessage(rng, number+1))
	}
	check := func(arrived [][]byte) error {
		var theirs, ours streamDigest
		for _, m := range messages {
			require.NoError(t, theirs.record(0, m))
		}
		for _, m := range arrived {
			if err := ours.record(0, m); err != nil {
				return err
			}
		}
		encoded, err := binary.Append(nil, binary.NativeEndian, theirs)
		require.NoError(t, err)
		return ours.compare(encoded)
	}
	require.NoError(t, check(messages))
	for i, m := range messages[:len(messages)-1] {
		before, after := messages[:i], messages[i+1:]
		require.Error(t, check(slices.Concat(before, after)), "lost")
		require.Error(t, check(slices.Concat(before, [][]byte{m, m}, after)), "doubled")
		if !bytes.Equal(m, after[0]) {
			require.Error(t, check(slices.Concat(before, [][]byte{after[0], m}, after[1:])), "reordered")
		}
		if len(m) > 0 {
			damaged := bytes.Clone(m)
			damaged[rng.IntN(len(m))] ^= 1
			require.Error(t, check(slices.Concat(before, [][]byte{damaged}, after)), "damaged")
		}
	}
}

func TestGrowthOfAnyGaugeFailsTheRun(t *testing.T) {
	for i, g := range gauges {
		samples := slices.Repeat([]sample{{5, 9, 10000, 30000}}, epochs)
		samples[epochs-1][i] *= 10 // one spike is no trend
		require.NoError(t, checkNoGrowth(samples))
		for epoch := range samples {
			samples[epoch][i] += epoch * (1 + g.slack/4)
		}
		require.ErrorContains(t, checkNoGrowth(samples), g.name+" grew")
		require.Zero(t, strings.Count(checkNoGrowth(samples).Error(), "\n"), "only that gauge")
	}
}
