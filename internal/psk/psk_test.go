package psk_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/psk"
)

func config(t *testing.T, secret, purpose string) *tls.Config {
	c, err := psk.Config([]byte(secret), purpose)
	require.NoError(t, err)
	return c
}

// handshake returns what each side makes of the other.
func handshake(t *testing.T, client, server *tls.Config) (clientErr, serverErr error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer dialed.Close()
	accepted, err := listener.Accept()
	require.NoError(t, err)
	served := make(chan error)
	go func() {
		err := tls.Server(accepted, server).Handshake()
		served <- errors.Join(err, accepted.Close())
	}()
	clientErr = tls.Client(dialed, client).Handshake()
	_, _ = io.Copy(io.Discard, dialed) // until the server has hung up
	return clientErr, <-served
}

func TestOnlyTheSameSecretAndPurposeAreAccepted(t *testing.T) {
	ours := config(t, "secret", "purpose")
	require.NoError(t, errors.Join(handshake(t, ours, config(t, "secret", "purpose"))))

	for _, theirs := range []*tls.Config{config(t, "other", "purpose"), config(t, "secret", "other")} {
		theirs.VerifyConnection = nil // so that our side is the one to refuse
		err, _ := handshake(t, ours, theirs)
		require.ErrorIs(t, err, psk.ErrOtherSecret)
		_, err = handshake(t, theirs, ours)
		require.ErrorIs(t, err, psk.ErrOtherSecret)
	}
}

func TestACertificateIsWorthlessWithoutItsKey(t *testing.T) {
	ours, copied := config(t, "secret", "purpose"), config(t, "secret", "purpose")
	copied.Certificates[0].PrivateKey = config(t, "other", "purpose").Certificates[0].PrivateKey
	err, _ := handshake(t, ours, copied)
	require.ErrorContains(t, err, "signature")
	_, err = handshake(t, copied, ours)
	require.ErrorContains(t, err, "signature")
}
