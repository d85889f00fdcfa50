package agree

import "slices"

// Set holds ranks of a group, as one bit for each.
type Set []byte

// NewSet returns an empty set for a group of size ranks.
func NewSet(size int) Set { return make(Set, (size+7)/8) }

// Add puts a rank into s.
func (s Set) Add(rank int) { s[rank/8] |= 1 << (rank % 8) }

// Has reports whether a rank is in s.
func (s Set) Has(rank int) bool { return s[rank/8]&(1<<(rank%8)) != 0 }

// All yields the ranks in ascending order.
func (s Set) All(yield func(rank int) bool) {
	for i, bits := range s {
		for rank := 8 * i; bits != 0; rank, bits = rank+1, bits>>1 {
			if bits&1 != 0 && !yield(rank) {
				return
			}
		}
	}
}

// fits reports whether s is a set for a group of size ranks.
func (s Set) fits(size int) bool {
	return len(s) == (size+7)/8 && (size%8 == 0 || s[len(s)-1]>>(size%8) == 0)
}

// Value is one member's vote, several votes merged, or the decision.
type Value struct {
	OK           bool // Every vote was yes.
	Voters       Set
	Acknowledged Set    // These are the losses that every voter had acknowledged.
	Lost         Set    // These are the losses that any voter knew of. Some of them may have voted.
	ID           uint32 // The member that decides chooses it.
}

// NewVote returns the vote of one rank, which knows of no loss.
func NewVote(rank, size int, ok bool) Value {
	v := Value{OK: ok, Voters: NewSet(size), Acknowledged: NewSet(size), Lost: NewSet(size)}
	v.Voters.Add(rank)
	return v
}

// merge gives the same result however often a vote comes, and in whatever order.
func (v *Value) merge(other Value) {
	v.OK = v.OK && other.OK
	for i := range v.Voters {
		v.Voters[i] |= other.Voters[i]
		v.Acknowledged[i] &= other.Acknowledged[i]
		v.Lost[i] |= other.Lost[i]
	}
}

func (v Value) clone() Value {
	v.Voters, v.Acknowledged, v.Lost = slices.Clone(v.Voters), slices.Clone(v.Acknowledged), slices.Clone(v.Lost)
	return v
}
