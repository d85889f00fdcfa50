package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
)

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"8192", "8k", "8K", "8KB", "8KiB", " 8 kib\r\n", "8Ki", "8192B", "8192 bytes", "8.0k", "0.0078125M", ".0078125M", "8.0001k"} {
		n, err := ParseSize(text)
		require.NoError(t, err, text)
		require.EqualValues(t, 8192, n, text)
	}
	for _, text := range []string{"", "k", "-1", "8x", "8,192", "1.5", "8 1", "0x10", "1e3", "9999999999999999999999", "2000T"} {
		_, err := ParseSize(text)
		require.ErrorContains(t, err, `"`+text+`"`)
	}
}

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"90", "90s", " 90 S ", "1m30s", "1m 30s", "1.5m", "90000ms", "90 seconds", "90sec", "1.5 Mins", "1 minute 30 secs", "0.025 hours"} {
		d, err := ParseDuration(text)
		require.NoError(t, err, text)
		require.Equal(t, 90*time.Second, d, text)
	}
	for _, text := range []string{"", "soon", "-1", "1:30", "nan", "1 30", "1 30s", "90 ss", "2 days", "minutes"} {
		_, err := ParseDuration(text)
		require.Error(t, err, text)
	}
}

func TestCodesAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"106", "0106", "0x6a", " 0X006A\r\n"} {
		s, err := Load([]Override{{"verbs_pkey", text}, {"verbs_traffic_class", text}})
		require.NoError(t, err, text)
		require.Equal(t, []int64{106, 106}, []int64{s.VerbsPKey, s.VerbsTrafficClass}, text)
	}
	for _, text := range []string{"0", "ffff", "0x", "0x10000", "1k"} {
		_, err := Load([]Override{{"verbs_pkey", text}})
		require.ErrorContains(t, err, `WEFT_VERBS_PKEY: "`+text+`" is not a whole number from 1 to 65535`)
	}
}

func TestFoldersAsPeopleTypeThem(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for value, want := range map[string]string{" My Runs/1 ": "My Runs/1", "~/p": "/home/me/p", "./1": "./1", "": "", "0": "", " OFF": "", "None": ""} {
		t.Setenv("WEFT_PROFILE", value)
		s, err := FromEnv()
		require.NoError(t, err)
		require.Equal(t, want, s.Profile, value)
	}
}

func TestOverrideComesBeforeEnvironmentAndDefault(t *testing.T) {
	t.Setenv("WEFT_CREDIT", " 8K ")
	t.Setenv("WEFT_PROTOCOL", "eager")
	t.Setenv("WEFT_BSEND_POOL", "  ")
	t.Setenv("WEFT_TRACE", "On")
	s, err := Load([]Override{{"protocol", "read"}, {" Weft_Protocol ", "STREAM"}, {"eager_limit", "Auto"}})
	require.NoError(t, err)
	require.Equal(t, []int64{8192, 64 << 20, -1}, []int64{s.Credit, s.BsendPool, s.EagerLimit})
	require.Equal(t, Stream, s.Protocol)
	require.True(t, s.Trace)
}

// A program passes its own flag on, whether or not that was given.
func TestBlankOverrideKeepsTheEarlierValue(t *testing.T) {
	t.Setenv("WEFT_TRANSPORT", "fabric:tcp")
	s, err := Load([]Override{{"transport", ""}, {"protocol", "read"}, {"protocol", " "}})
	require.NoError(t, err)
	require.Equal(t, []string{"fabric:tcp", Read}, []string{s.Transport, s.Protocol})
}

func TestBadSettingIsNamedWithItsCure(t *testing.T) {
	for o, want := range map[Override]string{
		{"credits", "1"}:      `no setting "credits"; the settings are WEFT_TRANSPORT,`,
		{"protocol", "fast"}:  `WEFT_PROTOCOL: "fast" is not one of auto, eager, stream, read`,
		{"fragment", "0"}:     `WEFT_FRAGMENT: "0" is not between 1 and`,
		{"credit", "lots"}:    `WEFT_CREDIT: "lots" is not a size: write`,
		{"peer_timeout", "0"}: `WEFT_PEER_TIMEOUT: "0" is no time`,
		{"verbs_port", "one"}: `WEFT_VERBS_PORT: "one" is not a whole number from 1 to 255`,
		{"credit", "2T"}:      `WEFT_CREDIT: "2T" is not between 0 and 1TiB`,
		{"trace", "2"}:        `WEFT_TRACE: "2" is neither`,
	} {
		_, err := Load([]Override{o})
		require.ErrorIs(t, err, errs.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"8 KiB", "1.5g", "auto", "1m30s", "-1", "\x00", "1e999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, setting := range All {
			if _, err := Load([]Override{{setting.Name, text}}); err != nil {
				require.ErrorContains(t, err, setting.Name)
			}
		}
		if n, err := ParseSize(text); err == nil {
			again, err := ParseSize(FormatSize(n))
			require.NoError(t, err)
			require.Equal(t, n, again)
		}
	})
}

func TestVariablesCountInAnyLetterCase(t *testing.T) {
	t.Setenv("WEFT_CREDIT", " ")
	t.Setenv("weft_credit", "8k")
	t.Setenv("Weft_Fragment", "1k")
	t.Setenv("WEFT_FRAGMENT", "2k")
	s, err := FromEnv()
	require.NoError(t, err)
	require.EqualValues(t, 8192, s.Credit)
	require.EqualValues(t, 2048, s.Fragment)
	require.Empty(t, UnknownVariables())
}
