// Package mpi passes messages between the processes of a parallel Go program. It
// follows MPI, the Message Passing Interface, and needs no MPI installed.
//
// A job is one program started as several processes, by "weft run" or a cluster's
// launcher. Each process is a rank, and is known by its number, counted from 0. A
// communicator, [Comm], is a group of ranks that can send to each other. Here rank 0
// sends a number to rank 1:
//
//	mpi.Main(func(ctx context.Context, world *mpi.Comm) (err error) {
//		const tag = 7
//		n := 42
//		switch world.Rank() {
//		case 0:
//			err = world.Send(ctx, mpi.Value(&n), 1, tag)
//		case 1:
//			_, err = world.Recv(ctx, mpi.Value(&n), 0, tag)
//		}
//		return err
//	})
//
// Counts and types come from Go's own values, and nothing is freed by hand. Where
// this documentation is silent, the MPI standard decides.
//
// Package [github.com/weft-hpc/weft/mpi/object] sends values that hold pointers, such as
// strings and maps. Package [github.com/weft-hpc/weft/mpi/mpitest] runs ranks inside a test.
//
// # Messages
//
// A tag is a number that the program chooses, to tell kinds of message apart. A
// receive matches the oldest message on its communicator that has the source and tag
// it names; [AnySource] and [AnyTag] accept any. Any goroutine may send and receive.
// Messages from one goroutine to one rank are matched in the order sent. Only bytes
// travel, so element types are not compared between ranks.
//
// A short message is usually eager: it leaves at once, and its send is complete. Any
// other waits for a receive to match it, so two ranks that both send before they
// receive can deadlock. [Comm.Sendrecv] does both at once.
//
// An operation on [ProcNull], which stands for no rank, completes at once. Misuse
// that one rank can see is an error that wraps [ErrInvalid]. A call that returns a
// [Request] reports its errors from [Request.Wait].
//
// # Buffers
//
// A [Buffer] is the memory that a call sends from or receives into. It is lent to the
// library until the call returns or, if the call returns a request, until that
// completes. The program must not touch a lent receive buffer. Lent send buffers may
// be read, may overlap and may be read-only memory. A message longer than its buffer
// fills it, writes nothing past it and gives [ErrTruncated]; the send succeeds.
//
// # Collectives
//
// A collective, such as [Allreduce], is a call that every rank of a communicator
// makes. Calls are paired up by their order alone, so all ranks must make them in the
// same order. Most have a nonblocking form: see [Comm.Ibarrier].
// Give each goroutine that runs collectives its own
// [Comm.Dup]. A mutex round a shared one is not enough: goroutines take it in a
// different order on each rank, and unrelated buffers are combined with no error.
//
// # Windows
//
// A [Window] is memory of each rank that the others can write, read and change
// atomically, with no call by the rank that has it. See [NewWindow].
//
// # Jobs that grow
//
// [Comm.Spawn] starts more ranks, and [Comm.Accept] and [Comm.Connect] join two jobs that
// were started apart. Each returns an ordinary communicator with the ranks of both sides.
//
// # Contexts
//
// A context that has already ended starts nothing. One that ends while a send or
// receive waits for its match withdraws it: the call returns the context's error, a
// send is never received, and a receive has consumed nothing. A matched operation runs
// to its end. Withdrawing a send takes an answer from this library in the receiving
// process, or that process's death. An eager or buffered send is already complete, so
// neither a context nor [Request.Cancel] can withdraw it. A context that ends in a
// Wait ends only the wait.
//
// # Failure
//
// When a rank dies, "weft run" and most other launchers end the whole job. Until they
// do, operations that name the lost rank fail with a [*PeerError], and their buffers
// are free again; whether its messages were delivered is unknown. The pending
// [AnySource] receives of its communicators fail too, or if there are none, the next
// that would wait. Traffic with other ranks goes on.
//
// With "weft run --keep-going", or WEFT_KEEP_GOING=1, the job outlives the rank. Receives
// from AnySource then fail until [Comm.Acknowledge]. The survivors recover with
// [Comm.Revoke], [Comm.Agree] and [Comm.Shrink].
//
// A wait for a rank that has been in [Job.Close] for two seconds can never end, so it
// is withdrawn with an error that is both [ErrClosed] and [ErrCanceled].
package mpi
