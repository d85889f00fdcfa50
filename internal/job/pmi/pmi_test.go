package pmi

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseReadsEachLaunchersDialect(t *testing.T) {
	for text, want := range map[string]Line{
		"cmd=barrier_out\n": {"cmd": "barrier_out"},
		"cmd=get_result rc=0 msg=success value=(vector,(0,1,1))": {
			"cmd": "get_result", "rc": "0", "msg": "success", "value": "(vector,(0,1,1))",
		},
		"cmd=get_result  rc=-1 msg=no such key\r\n": {"cmd": "get_result", "rc": "-1", "msg": "no such key"},
		"cmd=put value=YQ== key=":                   {"cmd": "put", "value": "YQ==", "key": ""},
	} {
		got, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Equal(t, want["rc"] == "-1", got.Refused())
	}
}

func TestLinesThatAreNotPMIAreRefused(t *testing.T) {
	for _, text := range []string{"", "hello", "rc=0", "cmd=", "=x cmd=a", "cmd=put value=" + strings.Repeat("x", MaxLine)} {
		_, err := NewConn(bytes.NewBufferString(text + "\n")).Read()
		require.ErrorIs(t, err, ErrMalformed, "%.20q", text)
	}
}

type writeLog struct {
	io.Reader
	writes []string
}

func (w *writeLog) Write(p []byte) (int, error) {
	w.writes = append(w.writes, string(p))
	return len(p), nil
}

func TestALineIsOneWrite(t *testing.T) {
	var log writeLog
	require.NoError(t, NewConn(&log).Write("put", "key=k", "value=v"))
	require.Equal(t, []string{"cmd=put key=k value=v\n"}, log.writes)
}

func FuzzLineSurvivesBeingWrittenAgain(f *testing.F) {
	f.Add("cmd=init pmi_version=1 pmi_subversion=1\n")
	f.Add("cmd=get_result rc=1 msg=not found =\ncmd=x\n")
	f.Add("value=\x00\xff cmd=a cmd=b\n")
	f.Fuzz(func(t *testing.T, text string) {
		line, err := NewConn(bytes.NewBufferString(text)).Read()
		if err != nil {
			return
		}
		var fields []string
		for key, value := range line {
			if key != "cmd" {
				fields = append(fields, key+"="+value)
			}
		}
		conn := NewConn(new(bytes.Buffer))
		require.NoError(t, conn.Write(line["cmd"], fields...))
		again, err := conn.Read()
		require.NoError(t, err)
		require.Equal(t, line, again)
	})
}
