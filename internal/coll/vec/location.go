package vec

// location is a value with the place where it was found. The kernels rely on its layout:
// the value at the start of eight bytes, and the index in the next eight.
type location[T ordered] = struct {
	Value T
	Index int
}

// MinLoc is [Min] of the Values. The Index is that of the lesser Value, or the lower one
// if the Values are equal, as two zeros are, or are both NaNs.
func MinLoc[T ordered, L ~location[T]](accs, ins []L) {
	acc, in := vector[T](minLoc, reinterpret[location[T]](accs), reinterpret[location[T]](ins))
	for i, b := range in {
		a := &acc[i]
		a.Index = chooseIndex(a.Index, b.Index, a.Value < b.Value || isOnlyNaN(a.Value, b.Value), b.Value < a.Value || isOnlyNaN(b.Value, a.Value))
		a.Value = canonical(min(a.Value, b.Value))
	}
}

// MaxLoc is [MinLoc] for the greater Value.
func MaxLoc[T ordered, L ~location[T]](accs, ins []L) {
	acc, in := vector[T](maxLoc, reinterpret[location[T]](accs), reinterpret[location[T]](ins))
	for i, b := range in {
		a := &acc[i]
		a.Index = chooseIndex(a.Index, b.Index, a.Value > b.Value || isOnlyNaN(a.Value, b.Value), b.Value > a.Value || isOnlyNaN(b.Value, a.Value))
		a.Value = canonical(max(a.Value, b.Value))
	}
}

// isOnlyNaN reports whether v is a NaN and other is not.
func isOnlyNaN[T ordered](v, other T) bool { return isNaN(v) && !isNaN(other) }

func chooseIndex(i, j int, iWins, jWins bool) int {
	if jWins || !iWins && j < i {
		return j
	}
	return i
}
