package object_test

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/mpi/object"
)

type record struct {
	Name   string
	Counts map[string]int
	Next   *record
}

// fragile panics on its way out if it is negative, and always on its way in.
type fragile int

func (f fragile) MarshalBinary() ([]byte, error) { return make([]byte, f), nil }
func (*fragile) UnmarshalBinary([]byte) error    { panic("too short") }

func init() { gob.Register(record{}) }

func second[T any](_ T, err error) error { return err }

// pass sends v to this rank itself, and receives it as an Out.
func pass[Out, In any](ctx context.Context, c *mpi.Comm, v In) (Out, error) {
	if err := object.Send(ctx, c, v, 0, 3); err != nil {
		return *new(Out), err
	}
	got, _, err := object.Recv[Out](ctx, c, 0, 3)
	return got, err
}

func arrives[T any](t *testing.T, v T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			return object.Send(ctx, world, v, 0, 7)
		}
		got, status, err := object.Recv[T](ctx, world, mpi.AnySource, mpi.AnyTag)
		assert.Equal(t, v, got)
		assert.Equal(t, []int{1, 7}, []int{status.Source, status.Tag})
		return err
	})
}

func TestValuesArriveAsTheyWereSent(t *testing.T) {
	nested := record{"outer", map[string]int{"a": 1}, &record{Name: "inner"}}
	arrives(t, nested)
	arrives(t, &nested)
	arrives(t, record{})
	arrives(t, "")
	arrives(t, struct{}{})
	arrives(t, []string(nil))
	arrives(t, strings.Repeat("long", 1<<18))
	arrives[any](t, nested)
	arrives[any](t, nil)
}

func TestProcNullTakesAnyValueAndGivesTheZeroOne(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		got, status, err := object.Recv[string](ctx, world, mpi.ProcNull, 0)
		assert.Empty(t, got)
		assert.Equal(t, mpi.ProcNull, status.Source)
		return errors.Join(err, object.Send(ctx, world, "lost", mpi.ProcNull, 0))
	})
}

func TestAValueThatCannotBeEncodedIsAnErrorAndSendsNothing(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		type unregistered struct{ X int }
		for i, err := range []error{
			object.Send(ctx, world, (*record)(nil), 0, 0),
			object.Send(ctx, world, (*string)(nil), 0, 0),
			object.Send[any](ctx, world, new((*string)(nil)), 0, 0),
			object.Send(ctx, world, []*record{nil}, 0, 0),
			object.Send[any](ctx, world, (*record)(nil), 0, 0),
			object.Send[any](ctx, world, unregistered{}, 0, 0),
			object.Send(ctx, world, func() {}, 0, 0),
			object.Send(ctx, world, struct{ hidden int }{1}, 0, 0),
			object.Send(ctx, world, fragile(-1), 0, 0),
		} {
			assert.ErrorIs(t, err, mpi.ErrInvalid, i)
			assert.ErrorContains(t, err, "cannot encode", i)
		}
		return nil // Close would report a message.
	})
}

func TestBytesThatDoNotDecodeAreAnError(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		assert.ErrorContains(t, second(pass[int](ctx, world, "text")), "from rank 0 do not decode as a int")
		assert.ErrorContains(t, second(pass[fragile](ctx, world, fragile(1))), "too short")

		assert.NoError(t, object.Send(ctx, world, record{"x", map[string]int{"a": 1}, nil}, 0, 0))
		good, _, err := mpi.RecvSlice[byte](ctx, world, 0, 0)
		messages := [][]byte{append(slices.Clone(good), 0), {0, 0, 'x'}, {0xfc, 0x3f, 0xff, 0xff, 0xff}}
		for n := range good {
			messages = append(messages, good[:n])
		}
		for _, message := range messages {
			assert.NoError(t, world.Send(ctx, mpi.Slice(message), 0, 0))
			got, status, err := object.Recv[record](ctx, world, 0, 0)
			assert.ErrorIs(t, err, mpi.ErrInvalid, "%x", message)
			assert.Zero(t, got)
			assert.Equal(t, len(message), status.Bytes)
		}
		return err
	})
}

func TestAMessagePastMaxAllocIsLeftToBeReceived(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			return object.Send(ctx, world, strings.Repeat("x", 5000), 0, 0)
		}
		_, status, err := object.Recv[string](ctx, world, 1, 0)
		assert.ErrorIs(t, err, mpi.ErrNoBuffer)
		return second(world.Recv(ctx, mpi.Slice(make([]byte, status.Bytes)), 1, 0))
	}, mpi.WithSetting("WEFT_MAX_ALLOC", "4KiB"))
}

func ExampleAllreduce() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		mine := map[string]int{"warp": 2, "weft": 1}
		words, err := object.Allreduce(ctx, world, mine, func(a, b map[string]int) map[string]int {
			for word, n := range b {
				a[word] += n
			}
			return a
		})
		fmt.Println(words) // the counts of all ranks together
		return err
	})
}
