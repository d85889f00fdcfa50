package mtl

// Publisher is implemented by an [Endpoint] that can let all its peers read and write memory
// without an upcall here, as RDMA does. Its Conns are then [Accessor] and [Remote]. A link may
// do that work in Poll, so the caller goes on polling, or sleeps as Arm allows.
//
// An error from either interface is no fault of a peer's: the caller sends packets instead.
type Publisher interface {
	// Publish pins b, which is not empty, and lets every peer that is given the key read and
	// write b and nothing else, until Withdraw or Close. The key is never the zero Key.
	// Publish is called after Start.
	Publish(b []byte) (Key, error)
	// Withdraw makes a key reach nothing, and gives its memory back. It is called at most once
	// for a key, when no peer has a transfer under way with it, unless that peer is lost.
	//
	// A device without connections cannot shut one peer out. So a peer that is lost but still
	// runs may use the key until Withdraw, and may finish after it a transfer that it had
	// begun. The link keeps the memory pinned for as long as that can happen.
	Withdraw(Key)
}

// Accessor is implemented by a [Conn] that can read and write what its peer has published.
// It beats packets from [Limits.Read] bytes on.
//
// Both methods take a buffer that is not empty, and queue when there is no room. Unless
// they return an error, the buffer is pinned and lent until [Sink.Done] or [Sink.Lost].
// Transfers keep no order among themselves, or with packets. One that fails may have moved
// some of its bytes. One with a key that is not valid, or that would pass an end of the
// published memory, fails or loses the peer, and touches nothing outside that memory.
type Accessor interface {
	// Put writes src, which may be read-only memory, at an offset in the published memory.
	// When Done reports success the data is there, for the peer and for all who read it.
	Put(src []byte, k Key, offset int, id ID) error
	// Get fills dst from an offset in the published memory.
	Get(dst []byte, k Key, offset int, id ID) error
}
