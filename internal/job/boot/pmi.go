package boot

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/job/inherit"
	"github.com/weft-hpc/weft/internal/job/pmi"
)

const (
	// maxValue bounds a value whatever the launcher claims to hold: Slurm and
	// Hydra both say 1024, and silently damage values somewhat shorter.
	maxValue = 512
	// assumedMaxValue is the bound for a launcher that does not state one.
	assumedMaxValue = 256
	// Peer info is published as text, in pieces. Each piece ends in one of these suffixes.
	morePieces, lastPiece = "+", "."

	// replyTimeout bounds the requests for which the caller gives no context.
	replyTimeout = time.Minute
	// abortTimeout is how long Abort gives the launcher to act.
	abortTimeout = time.Second
)

var (
	infoEncoding = base64.RawURLEncoding
	errRefused   = errors.New("refused by the launcher")
)

// pmiClient speaks PMI-1, to Hydra, Flux, "srun --mpi=pmi2" and "weft run".
type pmiClient struct {
	position
	origin
	socket   *os.File
	kvsField string // the field that names the job's key-value space
	pieceLen int

	localAddr netip.Addr

	busy   chan struct{} // a lock that Abort can give up on; it is held during a request and guards the fields below
	conn   *pmi.Conn
	broken error // set once a reply is missed, after which replies cannot be matched to requests
}

func dialPMI(ctx context.Context) (Client, error) {
	rank, size := envCount(pmi.EnvRank), envCount(pmi.EnvSize)
	if rank < 0 || rank >= size {
		return nil, fmt.Errorf("PMI-1: the launcher set %s=%q and %s=%q, which name no rank",
			pmi.EnvRank, os.Getenv(pmi.EnvRank), pmi.EnvSize, os.Getenv(pmi.EnvSize))
	}
	socket, err := inherit.Socket(pmi.EnvFD)
	if err != nil {
		return nil, fmt.Errorf("PMI-1: %w", err)
	}
	c := &pmiClient{
		position: position{rank: rank, size: size},
		socket:   socket,
		busy:     make(chan struct{}, 1),
		conn:     pmi.NewConn(socket),
	}
	c.localAddr, _ = netip.ParseAddr(os.Getenv(pmi.EnvLocalAddr))
	if err := c.handshake(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

// LocalAddr returns the zero address unless the launcher is "weft run --nodes".
func (c *pmiClient) LocalAddr() netip.Addr { return c.localAddr }

func (c *pmiClient) handshake(ctx context.Context) error {
	if _, err := c.call(ctx, "init", "response_to_init", "pmi_version=1", "pmi_subversion=1"); err != nil {
		return err
	}
	var err error
	if c.pieceLen, err = c.fetchPieceLen(ctx); err != nil {
		return err
	}
	name, err := c.call(ctx, "get_my_kvsname", "my_kvsname")
	if err != nil {
		return err
	}
	c.kvsField = "kvsname=" + name["kvsname"]
	if c.hosts, err = c.fetchLayout(ctx); err != nil {
		return err
	}
	return c.fetchOrigin(ctx)
}

// fetchPieceLen returns how many characters of peer info fit in one value.
func (c *pmiClient) fetchPieceLen(ctx context.Context) (int, error) {
	maxes, err := c.call(ctx, "get_maxes", "maxes")
	if err != nil && !errors.Is(err, errRefused) {
		return 0, err
	}
	limit, err := strconv.Atoi(maxes["vallen_max"])
	if err != nil {
		limit = assumedMaxValue
	}
	const overhead = 2 // the limit counts C's terminator, and a piece's suffix
	if limit <= overhead {
		return 0, fmt.Errorf("PMI-1 get_maxes: vallen_max=%d leaves no room for a value", limit)
	}
	return min(limit, maxValue) - overhead, nil
}

func (c *pmiClient) Exchange(ctx context.Context, info []byte) error {
	if err := checkPeerInfo(info); err != nil {
		return err
	}
	text := infoEncoding.EncodeToString(info)
	for i, suffix := 0, morePieces; suffix == morePieces; i++ {
		piece := text[:min(len(text), c.pieceLen)]
		if text = text[len(piece):]; text == "" {
			suffix = lastPiece
		}
		if _, err := c.call(ctx, "put", "put_result", c.kvsField, "key="+pieceKey(c.rank, i), "value="+piece+suffix); err != nil {
			return err
		}
	}
	_, err := c.call(ctx, "barrier_in", "barrier_out")
	return err
}

func (c *pmiClient) PeerInfo(rank int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	text := ""
	for i := 0; len(text) <= infoEncoding.EncodedLen(MaxPeerInfo); i++ {
		value, err := c.get(ctx, pieceKey(rank, i))
		if err != nil {
			return nil, fmt.Errorf("peer info of rank %d: %w", rank, err)
		}
		if piece, last := strings.CutSuffix(value, lastPiece); last {
			if info, err := infoEncoding.DecodeString(text + piece); err == nil {
				return info, nil
			}
		}
		piece, more := strings.CutSuffix(value, morePieces)
		if !more || piece == "" {
			break
		}
		text += piece
	}
	return nil, fmt.Errorf("peer info of rank %d: the launcher returned it damaged", rank)
}

func pieceKey(rank, piece int) string { return fmt.Sprintf("weft-%d-%d", rank, piece) }

// Abort waits until the launcher closes the socket or ends this process. If it returned
// at once, peers could report its death before the launcher had heard the cause.
func (c *pmiClient) Abort(code int, _ string) {
	awaitOutputRead()
	select {
	case c.busy <- struct{}{}:
		defer func() { <-c.busy }()
	case <-time.After(abortTimeout): // another goroutine waits in the barrier
	}
	_ = c.socket.SetDeadline(time.Now().Add(abortTimeout))
	if c.conn.Write("abort", "exitcode="+strconv.Itoa(FailureStatus(code))) == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *pmiClient) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	_, err := c.call(ctx, "finalize", "finalize_ack")
	return errors.Join(err, c.socket.Close())
}

func (c *pmiClient) get(ctx context.Context, key string) (string, error) {
	reply, err := c.call(ctx, "get", "get_result", c.kvsField, "key="+key)
	return reply["value"], err
}

// call sends one request and returns its reply, whose command must be want.
func (c *pmiClient) call(ctx context.Context, cmd, want string, fields ...string) (pmi.Line, error) {
	return c.request(ctx, cmd, want, func() error { return c.conn.Write(cmd, fields...) })
}

// request is call, for a request that write sends.
func (c *pmiClient) request(ctx context.Context, cmd, want string, write func() error) (pmi.Line, error) {
	c.busy <- struct{}{}
	defer func() { <-c.busy }()
	if c.broken != nil {
		return nil, c.broken
	}
	reply, err := c.roundTrip(ctx, write)
	if err == nil && reply["cmd"] != want {
		err = fmt.Errorf("the launcher answered %q, not %q", reply["cmd"], want)
	}
	if err != nil {
		c.broken = fmt.Errorf("PMI-1 %s: %w", cmd, err)
		return nil, c.broken
	}
	if reply.Refused() {
		return nil, fmt.Errorf("PMI-1 %s: %w: %s", cmd, errRefused, strings.TrimSpace("rc="+reply["rc"]+" "+reply["msg"]))
	}
	return reply, nil
}

func (c *pmiClient) roundTrip(ctx context.Context, write func() error) (pmi.Line, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Now()) })
	var reply pmi.Line
	err := write()
	if err == nil {
		reply, err = c.conn.Read()
	}
	switch {
	case !stop():
		return nil, context.Cause(ctx)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the launcher closed the connection")
	}
	return reply, err
}

// KVSName returns the name of the job's key-value space if c speaks PMI-1, and otherwise "". It is
// the same on all ranks, and tells apart the jobs that one launcher runs at once.
func KVSName(c Client) string {
	if p, ok := c.(*pmiClient); ok && !p.isWeftRun() { // That gives every job the same name.
		return strings.TrimPrefix(p.kvsField, "kvsname=")
	}
	return ""
}
