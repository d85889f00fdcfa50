package rendezvous

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
)

// configFrom reads a good environment, as changed by entries that "|" separates.
func configFrom(t *testing.T, entries string) (cfg Config, err error) {
	t.Run(entries, func(t *testing.T) {
		for entry := range strings.SplitSeq("WEFT_RENDEZVOUS=node0:7400|WEFT_SIZE=4|WEFT_TOKEN="+testToken+"|"+entries, "|") {
			if name, value, found := strings.Cut(entry, "="); found {
				t.Setenv(name, value)
			}
		}
		s, loadErr := settings.FromEnv()
		require.NoError(t, loadErr)
		cfg, err = ForRank(s, 2)
	})
	return cfg, err
}

const torchrun = "WEFT_RENDEZVOUS=env|WEFT_SIZE=|WORLD_SIZE=8|RANK=5|MASTER_ADDR=node1|MASTER_PORT=29500|"

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	for env, want := range map[string]string{
		"":                                      "node0:7400 -1/4",
		"WEFT_RANK= 03\r|WEFT_SIZE=+4 ":         "node0:7400 3/4",
		"WEFT_SIZE=1":                           "node0:7400 0/1",
		"JOB_COMPLETION_INDEX=2":                "node0:7400 2/4",
		"JOB_COMPLETION_INDEX=2|WEFT_RANK=Auto": "node0:7400 2/4",
		"JOB_COMPLETION_INDEX=2|weft_rank=0":    "node0:7400 0/4",
		"RANK=2|WORLD_SIZE=3":                   "node0:7400 -1/4",
		"WEFT_RENDEZVOUS= Node0.Svc : 7400":     "node0.svc:7400 -1/4",
		"WEFT_RENDEZVOUS=TCP://192.0.2.1:1":     "192.0.2.1:1 -1/4",
		"WEFT_RENDEZVOUS=[fe80::1%Eth0]:7400":   "[fe80::1%Eth0]:7400 -1/4",

		torchrun:                                       "node1:29500 5/8",
		torchrun + "WEFT_RENDEZVOUS=ENV://":            "node1:29500 5/8",
		torchrun + "MASTER_ADDR=fd00::1":               "[fd00::1]:29500 5/8",
		torchrun + "MASTER_ADDR=[fd00::1]":             "[fd00::1]:29500 5/8",
		torchrun + "JOB_COMPLETION_INDEX=1":            "node1:29500 5/8",
		torchrun + "WEFT_SIZE=2|WEFT_RANK=1":           "node1:29500 1/2",
		torchrun + "TORCHELASTIC_USE_AGENT_STORE=True": "node1:29501 5/8",
	} {
		cfg, err := configFrom(t, env)
		require.NoError(t, err, env)
		require.Equal(t, want, fmt.Sprintf("%s %d/%d", cfg.Address, cfg.Index, cfg.Members), env)
	}
}

func TestABadSettingIsNamedWithItsCure(t *testing.T) {
	for env, want := range map[string]string{
		"WEFT_SIZE=":                        "set WEFT_SIZE",
		"WEFT_SIZE=0":                       `WEFT_SIZE: "0" is not a whole number from 1 to 16384`,
		"WEFT_SIZE=16385":                   "weft run --nodes",
		"WEFT_RANK=4":                       `WEFT_RANK: "4" is not a whole number from 0 to 3`,
		"WEFT_RANK=-1":                      "ranks count from 0",
		"JOB_COMPLETION_INDEX=4":            `JOB_COMPLETION_INDEX: "4" is not`,
		"WEFT_RENDEZVOUS=node0":             "is not HOST:PORT",
		"WEFT_RENDEZVOUS=fd00::1:7400":      "[fd00::1]:7400",
		"WEFT_RENDEZVOUS=:7400":             "name the first host",
		`WEFT_RENDEZVOUS="node0:7400"`:      "neither a host's name nor an IP address",
		"WEFT_RENDEZVOUS=node0:0":           "from 1 to 65535",
		torchrun + "MASTER_PORT=":           "needs both MASTER_ADDR and MASTER_PORT",
		torchrun + "RANK=8":                 `RANK: "8" is not`,
		"WEFT_TOKEN=":                       "needs a secret in WEFT_TOKEN",
		"WEFT_TOKEN=" + testToken[1:]:       "has 31 characters and needs 32 or more",
		"WEFT_TOKEN_FILE=/dev/null":         "unset one",
		"WEFT_TOKEN=|WEFT_TOKEN_FILE=/none": "/none: no such file",
		"WEFT_TOKEN=|WEFT_TOKEN_FILE=/":     "is a directory",

		"WEFT_TOKEN=|WEFT_TOKEN_FILE=/dev/null":    "has 0 characters",
		"WEFT_TOKEN=|WEFT_TOKEN_FILE=/dev/zero":    "longer than 4096 bytes",
		"WEFT_TOKEN=|WEFT_TOKEN_FILE=" + testToken: "give the token itself in WEFT_TOKEN",
	} {
		_, err := configFrom(t, env)
		require.ErrorIs(t, err, errs.ErrInvalid, env)
		require.ErrorContains(t, err, want, env)
		require.NotContains(t, err.Error(), testToken[1:], env)
	}
	_, err := configFrom(t, `WEFT_SIZE="4"`)
	require.Regexp(t, "is not a whole number from 1 to 16384$", err)
}

func TestATokenFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	read := func(text string) (settings.Secret, error) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return readToken(settings.Settings{TokenFile: path})
	}
	for _, form := range []string{"%s", "%s\n", "%s\r\n", "\ufeff%s\r\n", "\n \t%s \n\n"} {
		token, err := read(fmt.Sprintf(form, testToken))
		require.NoError(t, err, form)
		require.Equal(t, testToken, string(token), form)
	}
	wrapped, err := read(testToken + "\r\n" + testToken + "\r\n")
	require.NoError(t, err)
	require.Equal(t, testToken+" "+testToken, string(wrapped))

	_, err = read(testToken[1:] + "\n")
	require.ErrorContains(t, err, "has 31 characters")
	_, err = read("\xff\xfe" + strings.Join(strings.Split(testToken, ""), "\x00") + "\x00") // UTF-16
	require.ErrorContains(t, err, "not plain text in UTF-8")
}

func TestAPrintedConfigurationHidesTheToken(t *testing.T) {
	cfg := Config{Token: testToken}
	encoded, err := json.Marshal(cfg)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %q %s", cfg, cfg.Token, encoded), testToken)
}
