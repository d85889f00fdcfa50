//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"strings"
)

// A pkey is a partition key. Its low 15 bits name an InfiniBand partition.
type pkey uint16

// fullMember is set in the key of a port that may talk to the whole partition. Two limited
// members cannot talk to each other.
const fullMember pkey = 1 << 15

func (k pkey) partition() pkey { return k &^ fullMember }

func (k pkey) String() string { return fmt.Sprintf("%#04x", uint16(k)) }

// reaches reports whether ports with these two keys accept each other's packets.
func (k pkey) reaches(other pkey) bool {
	return k.partition() == other.partition() && (k|other)&fullMember != 0
}

// choosePKey searches a port's table, which has length entries, for a key of the partition that
// is wanted, or of any if that is zero. It takes the first of a full member, or else the first.
func choosePKey(entry func(index int) (uint16, error), length int, wanted pkey) (index int, key pkey, err error) {
	var found []string
	for i := range length {
		value, err := entry(i)
		if err != nil {
			return 0, 0, err
		}
		k := pkey(value)
		if k.partition() == 0 { // an entry that is not in use
			continue
		}
		switch found = append(found, k.String()); {
		case wanted != 0 && k.partition() != wanted.partition():
		case k&fullMember != 0:
			return i, k, nil
		case key == 0:
			index, key = i, k
		}
	}
	switch {
	case key != 0:
		return index, key, nil
	case len(found) == 0:
		return 0, 0, errors.New("it is in no partition: check the subnet manager's configuration")
	}
	return 0, 0, fmt.Errorf("it has no partition key %v, only %s: change WEFT_VERBS_PKEY", wanted, strings.Join(found, ", "))
}
