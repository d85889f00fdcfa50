package boot

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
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
	// Peer info goes as text, in pieces. The last character of each is one of these.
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
	place
	socket   *os.File
	space    string // the field that names the job's key-value space
	pieceLen int

	turn   chan struct{} // holds a token during a request; guards what follows
	conn   *pmi.Conn
	broken error // set once a reply is missed, which puts the dialogue out of step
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
		place:  place{rank: rank, size: size},
		socket: socket,
		turn:   make(chan struct{}, 1),
		conn:   pmi.NewConn(socket),
	}
	if err := c.greet(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

func (c *pmiClient) greet(ctx context.Context) error {
	if _, err := c.call(ctx, "init", "response_to_init", "pmi_version=1", "pmi_subversion=1"); err != nil {
		return err
	}
	maxes, err := c.call(ctx, "get_maxes", "maxes")
	if err != nil {
		return err
	}
	limit, _ := strconv.Atoi(maxes["vallen_max"])
	// The limit counts C's terminator, and our mark takes a character too.
	if c.pieceLen = min(limit, maxValue) - 2; limit <= 2 {
		return fmt.Errorf("PMI-1 get_maxes: vallen_max=%q leaves no room for a value", maxes["vallen_max"])
	}
	name, err := c.call(ctx, "get_my_kvsname", "my_kvsname")
	if err != nil {
		return err
	}
	c.space = "kvsname=" + name["kvsname"]
	c.hosts, err = c.fetchLayout(ctx)
	return err
}

func (c *pmiClient) fetchLayout(ctx context.Context) (layout, error) {
	mapping, err := c.get(ctx, pmi.MappingKey)
	switch {
	case err != nil && !errors.Is(err, errRefused):
		return nil, err
	case mapping == "":
		// Launchers leave out a mapping that is too long for a value. A host
		// for each rank is slower than the truth, but never wrong.
		return layout{}.add(0, c.size, 1), nil
	}
	return parseLayout(mapping)
}

func (c *pmiClient) Exchange(ctx context.Context, info []byte) error {
	if err := checkPeerInfo(info); err != nil {
		return err
	}
	text := infoEncoding.EncodeToString(info)
	for i, mark := 0, morePieces; mark == morePieces; i++ {
		piece := text[:min(len(text), c.pieceLen)]
		if text = text[len(piece):]; text == "" {
			mark = lastPiece
		}
		if _, err := c.call(ctx, "put", "put_result", c.space, "key="+pieceKey(c.rank, i), "value="+piece+mark); err != nil {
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

// Abort stays until the launcher hangs up or ends this process. Were it to leave
// at once, peers could report its death before the launcher had heard the cause.
func (c *pmiClient) Abort(code int, _ string) {
	awaitOutputRead()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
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
	reply, err := c.call(ctx, "get", "get_result", c.space, "key="+key)
	return reply["value"], err
}

// call sends one request and returns its reply, whose command must be want.
func (c *pmiClient) call(ctx context.Context, cmd, want string, fields ...string) (pmi.Line, error) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.broken != nil {
		return nil, c.broken
	}
	reply, err := c.roundTrip(ctx, cmd, fields)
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

func (c *pmiClient) roundTrip(ctx context.Context, cmd string, fields []string) (pmi.Line, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Now()) })
	var reply pmi.Line
	err := c.conn.Write(cmd, fields...)
	if err == nil {
		reply, err = c.conn.Read()
	}
	switch {
	case !stop():
		return nil, context.Cause(ctx)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the launcher hung up")
	}
	return reply, err
}
