package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/check"
)

func TestCheckAloneTestsTwoRanksAndHidesTheSecret(t *testing.T) {
	secret := strings.Repeat("s3cret", 6)
	p := weft(t, "check", "-m", " 128 KiB")
	p.Env = append(os.Environ(), "WEFT_TOKEN="+secret, "WEFT_CREDIT=2MiB")
	text := p.requireExit(t, 0).stdout.String()
	require.Regexp(t, `(?s)WEFT_CREDIT=2MiB.*\n1 .* shm +none\n.*131072 BYTES\n0 and 1 +shm .* right\n`, text)
	require.NotContains(t, text, secret)
	require.NotContains(t, text, "no-direct-copy")
}

func TestCheckNamesEachRanksDeviceInJSON(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	p := weft(t, "run", "-n", "3", "--transport", "tcp", "weft", "check", "--json", "-m", "4k").requireExit(t, 0)
	var report check.Report
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &report))
	require.Len(t, report.Ranks, 3)
	for i, r := range report.Ranks {
		require.Equal(t, []any{i, host, "tcp", "lo (127.0.0.1)"}, []any{r.Rank, r.Host, r.Transport, r.Device})
		require.NotEmpty(t, r.Cores)
	}
	require.Len(t, report.Pairs, 2)
	for _, pair := range report.Pairs {
		require.Positive(t, min(pair.Latency, pair.Bandwidth, pair.AllocBandwidth))
	}
}

func TestCheckRefusesABadSize(t *testing.T) {
	for _, size := range []string{"0", "-1", "2G", "lots", ""} {
		require.Contains(t, weft(t, "check", "--max-size="+size).requireExit(t, 2).stderr.String(), "from 1 to 1GiB")
	}
}
