package profile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// The first job to write its id into a folder's [format.OwnerFile] owns the folder. Its ranks hold a
// lock on that file for as long as their processes live. That tells a job which they have started,
// and which has inherited their setting, from a later run that names the same folder by mistake.

var (
	errTaken = errors.New("it holds the profile of another job")
	errInUse = errors.New("another job is writing its profile there")
)

// claim makes dir the folder of a job, unless it is another's. Any number of ranks may do so at once.
func claim(dir, job string, rank int) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	path := filepath.Join(dir, format.OwnerFile)
	// Writes are appended, so whichever comes first decides.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	owner, err := firstLine(f)
	if err == nil && owner != "" && owner != job {
		return whyNotOurs(f)
	}
	for _, name := range []string{format.TablesFile(rank), format.EventsFile(rank), format.CPUFile(rank)} {
		if _, missing := os.Lstat(filepath.Join(dir, name)); missing == nil {
			return errTaken // Somebody has removed only some of the files.
		}
	}
	if err == nil && owner == "" {
		if _, err = f.WriteString(job + "\n"); err == nil {
			owner, err = firstLine(f)
		}
	}
	switch {
	case err != nil:
		return err
	case owner != job:
		return errInUse
	}
	holdLock(f)
	return nil
}

func firstLine(f *os.File) (string, error) {
	var b [128]byte
	n, err := f.ReadAt(b[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	line, _, _ := strings.Cut(string(b[:n]), "\n")
	return line, nil
}

func whyNotOurs(f *os.File) error {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return errInUse
	}
	return errTaken
}

// holdLock takes a shared lock on f until the process ends, if the file system has locks. The lock
// belongs to the open file, which a mapping keeps open without using up a descriptor.
func holdLock(f *os.File) {
	if unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}) == nil {
		_, _ = unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE) // Without it, a child's Init reports errTaken.
	}
}

// chooseFolder returns the folder that a job has claimed. That is one inside dir if the job was
// spawned, or if dir is in use.
func chooseFolder(dir, job string, rank int, spawned bool) (string, error) {
	err := errInUse
	if !spawned {
		err = claim(dir, job, rank)
	}
	if errors.Is(err, errInUse) {
		dir = filepath.Join(dir, "job-"+job)
		err = claim(dir, job, rank)
	}
	return dir, err
}

func folderError(dir string, err error) error {
	if errors.Is(err, errTaken) {
		return fmt.Errorf("WEFT_PROFILE: cannot use %q: %w; remove that, or name another folder", dir, err)
	}
	return fmt.Errorf("WEFT_PROFILE: cannot write to %q: %w; name a folder that every rank can make or write to", dir, err)
}

// replaceFile writes a file so that a reader, or a kill, finds either the old one or the new.
func replaceFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), path)
}

// writeAt writes a part of a file, which it makes if need be.
func writeAt(path string, b []byte, offset int) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(b, int64(offset))
	return errors.Join(err, f.Close())
}
