package join

import (
	"bytes"
	"crypto/rand"
	"hash/crc32"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
)

func exampleName(sockets int) (n portName) {
	rand.Read(n.Secret[:])
	for i := range sockets {
		n.sockets = append(n.sockets, netip.MustParseAddrPort([]string{"192.0.2.1:7", "[2001:db8::1]:65535"}[i%2]))
	}
	return n
}

func TestANameIsReadBackWholeOrNotAtAll(t *testing.T) {
	for sockets := range maxSockets + 1 {
		name := exampleName(sockets)
		text := name.String()
		require.Less(t, len(text), 512, "launchers damage longer values")
		got, err := parseName(text)
		require.NoError(t, err)
		require.Equal(t, name, got)
		for i := range text {
			other := map[bool]string{true: "A", false: "B"}[text[i] != 'A']
			for _, damaged := range []string{text[:i], text[:i] + other + text[i+1:]} {
				_, err := parseName(damaged)
				require.ErrorIs(t, err, errs.ErrInvalid)
			}
		}
	}
}

func FuzzPortName(f *testing.F) {
	text := exampleName(2).String()
	prefix, encoded, _ := strings.Cut(text, "-")
	b, _ := nameEncoding.DecodeString(encoded)
	f.Add(text, b[:len(b)-crc32.Size])
	f.Fuzz(func(t *testing.T, text string, fields []byte) {
		if _, err := parseName(text); err != nil {
			require.ErrorIs(t, err, errs.ErrInvalid)
		}
		if name, err := decodeName(fields); err == nil {
			require.Equal(t, prefix+"-"+nameEncoding.EncodeToString(le.AppendUint32(bytes.Clone(fields), crc32.ChecksumIEEE(fields))), name.String())
		}
	})
}

func FuzzFirstRound(f *testing.F) {
	var seed bytes.Buffer
	require.NoError(f, writeMessage(&seed, message{Parts: [][]byte{member{}.encode(), member{identity: identity{process: process{Rank: 1}}}.encode()}}))
	f.Add(seed.Bytes())
	f.Add([]byte("\xff\xff\xff\xff" + `{"Failure":{"Text":"x","Wraps":[-1,99]}}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		var m message
		if readMessage(bytes.NewReader(b), &m) != nil {
			return
		}
		require.NotErrorIs(t, m.Failure.orNil(), net.ErrClosed)
		if r, err := newRoster(m.Parts); err == nil {
			for i, who := range r.members {
				require.Equal(t, m.Parts[i], who.encode())
				require.Equal(t, i, r.find(who.process))
			}
		}
	})
}

func TestCallersWithoutTheSecretDoNotDisturbAPort(t *testing.T) {
	r := New(Config{Size: 1})
	port, err := r.listen(true)
	require.NoError(t, err)
	defer port.Close()
	for _, says := range []string{"", "GET / HTTP/1.0\r\n\r\n"} {
		conn, err := net.Dial("unix", port.name.localSocket())
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte(says))
		require.NoError(t, err)
	}
	madeUp := port.name
	madeUp.Secret[0]++
	_, err = r.dial(t.Context(), madeUp)
	require.ErrorIs(t, err, errs.ErrPeerLost)

	dialed := make(chan error)
	go func() {
		conn, err := r.dial(t.Context(), port.name)
		if err == nil {
			conn.Close()
		}
		dialed <- err
	}()
	conn, err := port.accept(t.Context())
	require.NoError(t, err)
	conn.Close()
	require.NoError(t, <-dialed)
}
