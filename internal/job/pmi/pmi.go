// Package pmi reads and writes the lines of the PMI-1 wire protocol, for both
// client and server. A line is "cmd=NAME key=value ...". The client sends one and waits
// for the one that answers it.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The environment variables by which a launcher offers PMI-1.
const (
	EnvFD   = "PMI_FD"
	EnvRank = "PMI_RANK"
	EnvSize = "PMI_SIZE"
)

// EnvLocalAddr is weft's own addition. In it, "weft run --nodes" gives its host's address on the
// network by which the nodes met.
const EnvLocalAddr = "_WEFT_LOCAL_ADDR"

// MappingKey is the key under which a launcher says which ranks share a host.
const MappingKey = "PMI_process_mapping"

// MaxLine is the longest line that is read, in bytes.
const MaxLine = 4096

// ErrMalformed is wrapped by the error for a line that is not PMI-1.
var ErrMalformed = errors.New("malformed PMI-1 line")

// Line holds the fields of one line by key. Its command is under "cmd".
type Line map[string]string

// Parse splits a line into its fields. A word with no "=" continues the value
// before it, because launchers write their messages in prose.
func Parse(text string) (Line, error) {
	line, last := Line{}, ""
	for word := range strings.FieldsSeq(text) {
		key, value, isField := strings.Cut(word, "=")
		switch {
		case isField && key != "":
			line[key], last = value, key
		case last != "":
			line[last] += " " + word
		default:
			return nil, fmt.Errorf("%w: %.80q", ErrMalformed, text)
		}
	}
	if line["cmd"] == "" {
		return nil, fmt.Errorf("%w: %.80q has no command", ErrMalformed, text)
	}
	return line, nil
}

// Refused reports whether a reply carries a return code that is not zero. Hydra
// leaves the code out of some replies.
func (l Line) Refused() bool { return l["rc"] != "" && l["rc"] != "0" }

// Conn is one end of a PMI-1 connection.
type Conn struct {
	in  *bufio.Reader
	out io.Writer
}

// NewConn speaks PMI-1 over rw.
func NewConn(rw io.ReadWriter) *Conn {
	return &Conn{in: bufio.NewReaderSize(rw, MaxLine), out: rw}
}

// Read returns the next line.
func (c *Conn) Read() (Line, error) {
	text, err := c.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("%w: longer than %d bytes", ErrMalformed, MaxLine)
	}
	if err != nil {
		return nil, err
	}
	return Parse(string(text))
}

// Write sends a command and its "key=value" fields. It makes a single write:
// Slurm hangs on a line that comes in two.
func (c *Conn) Write(cmd string, fields ...string) error {
	words := append([]string{"cmd=" + cmd}, fields...)
	_, err := io.WriteString(c.out, strings.Join(words, " ")+"\n")
	return err
}
