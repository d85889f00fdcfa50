package rendezvous

import (
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/psk"
)

const (
	minToken = 32   // characters
	maxToken = 4096 // bytes

	makeToken = `make one with "openssl rand -hex 16", and give the same one to the whole job`
)

func tlsConfig(token settings.Secret) (*tls.Config, error) {
	return psk.Config([]byte(token), "weft rendezvous")
}

// readToken returns the job's token. No error quotes it.
func readToken(s settings.Settings) (settings.Secret, error) {
	switch {
	case s.Token != "" && s.TokenFile != "":
		return "", errs.Invalid("both %s and %s are set: unset one", settings.EnvToken, settings.EnvTokenFile)
	case s.Token != "":
		return parseToken(settings.EnvToken, string(s.Token))
	case s.TokenFile == "":
		return "", errs.Invalid("a rendezvous needs a secret in %s, or in the file that %s names: %s", settings.EnvToken, settings.EnvTokenFile, makeToken)
	}
	text, err := readTokenFile(s.TokenFile)
	if errors.Is(err, fs.ErrNotExist) && len(s.TokenFile) >= minToken && !filepath.IsAbs(s.TokenFile) {
		// The name may well be the token, put in the wrong variable.
		return "", errs.Invalid("%s names no file that exists: give it a path, or give the token itself in %s", settings.EnvTokenFile, settings.EnvToken)
	} else if err != nil {
		return "", errs.Invalid("%s: %v: name a file that holds the token, and that this user may read", settings.EnvTokenFile, err)
	}
	return parseToken(settings.EnvTokenFile+"="+s.TokenFile, text)
}

func readTokenFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxToken+1))
	return string(text), err
}

// parseToken drops what editors and shells add to a token or change in it: a byte order
// mark, the space around it, and the kind of line ending within it.
func parseToken(source, text string) (settings.Secret, error) {
	token := strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), " ")
	switch length := utf8.RuneCountInString(token); {
	case len(text) > maxToken:
		return "", errs.Invalid("%s: the token is longer than %d bytes: %s", source, maxToken, makeToken)
	case !utf8.ValidString(token) || strings.ContainsFunc(token, unicode.IsControl):
		return "", errs.Invalid("%s: the token is not plain text in UTF-8: save it so, or %s", source, makeToken)
	case length < minToken:
		return "", errs.Invalid("%s: the token has %d characters and needs %d or more: %s", source, length, minToken, makeToken)
	}
	return settings.Secret(token), nil
}
