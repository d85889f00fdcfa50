//go:build !cgo

package pmix

import "errors"

var errNoCgo = errors.New("this program was built without cgo, so it cannot load libpmix: build it with CGO_ENABLED=1")

// Session is never made in a build without cgo.
type Session struct{}

// Init says why there is no session.
func Init() (*Session, error) { return nil, errNoCgo }

// Rank returns 0.
func (*Session) Rank() int { return 0 }

// Put fails.
func (*Session) Put(string, []byte) error { return errNoCgo }

// Commit fails.
func (*Session) Commit() error { return errNoCgo }

// Fence fails.
func (*Session) Fence() error { return errNoCgo }

// GetInt fails.
func (*Session) GetInt(int, string) (int, error) { return 0, errNoCgo }

// GetString fails.
func (*Session) GetString(int, string) (string, error) { return "", errNoCgo }

// GetBytes fails.
func (*Session) GetBytes(int, string) ([]byte, error) { return nil, errNoCgo }

// Abort fails.
func (*Session) Abort(int, string) error { return errNoCgo }

// Finalize fails.
func (*Session) Finalize() error { return errNoCgo }

// Spawn fails.
func (*Session) Spawn([]App) error { return errNoCgo }
