package suite_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

const inNamespaceEnv = "WEFT_TEST_IN_NAMESPACE"

// crossMemoryFilters give the errno of process_vm_readv and process_vm_writev on even and odd ranks.
var crossMemoryFilters = []struct {
	name   string
	errnos [2]unix.Errno
}{
	{"EPERM and ENOSYS", [2]unix.Errno{unix.EPERM, unix.ENOSYS}},
	{"EPERM on half", [2]unix.Errno{0, unix.EPERM}},
	{"allowed", [2]unix.Errno{}},
}

// The test runs itself again in a mount namespace of its own, where /dev/shm is small.
func TestAContainersLimitsChangeNothing(t *testing.T) {
	if os.Getenv(inNamespaceEnv) == "" {
		rerunInMountNamespace(t)
		return
	}
	require.NoError(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	require.NoError(t, unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=1m"))
	ranks := 16
	if testing.Short() {
		ranks = 4
	}
	for _, transport := range processTransports() {
		for i, filter := range crossMemoryFilters {
			if i == 0 || transport == "shm" {
				t.Run(transport+"/"+filter.name, func(t *testing.T) {
					require.Empty(t, processJob{program: "all with all", transport: transport, ranks: ranks, argument: i}.run(t))
				})
			}
		}
	}
}

func rerunInMountNamespace(t *testing.T) {
	argv := append(self(t), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), inNamespaceEnv+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, os.ErrPermission) && os.Getenv("CI") == "" {
		t.Skipf("this user may not make a mount namespace: %v", err)
	}
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}

func crossMemoryErrno(rank int) unix.Errno { return crossMemoryFilters[argument()].errnos[rank%2] }

func forbidCrossMemory() {
	rank, _ := strconv.Atoi(os.Getenv("PMI_RANK"))
	if crossMemoryErrno(rank) == 0 {
		return
	}
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: jumpIfEqual, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(crossMemoryErrno(rank))},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Whether these worked is checked by the calls' own answers, in exchangeAllWithAll.
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
}

func exchangeAllWithAll(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 4 << 20
	me, n, in := world.Rank(), world.Size(), make([]byte, size)
	if errno := crossMemoryErrno(me); errno != 0 {
		t.is(errOf(unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)), errno)
		t.is(errOf(unix.ProcessVMWritev(os.Getpid(), nil, nil, 0)), errno)
	}
	for shift := range n {
		dst, src := (me+shift)%n, (me+n-shift)%n
		t.ok(errOf(world.Sendrecv(ctx, mpi.Slice(payload(me*n+dst, size)), dst, 0, mpi.Slice(in), src, 0)))
		t.same(payload(src*n+me, size), in)
	}
}
