//go:build cgo

package verbs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFullMembersKeyIsChosen(t *testing.T) {
	for name, c := range map[string]struct {
		table  []uint16
		wanted pkey
		index  int
		err    string
	}{
		"the default":           {table: []uint16{0xffff, 0x8001}, index: 0},
		"past a limited member": {table: []uint16{0x7fff, 0x8000, 0x8001}, index: 2},
		"limited, if no other":  {table: []uint16{0, 0x7fff, 0x0001}, index: 1},
		"asked for":             {table: []uint16{0xffff, 0x0002, 0x8002}, wanted: 2, index: 2},
		"asked for, as full":    {table: []uint16{0xffff, 0x0002}, wanted: 0x8002, index: 1},
		"not there":             {table: []uint16{0xffff, 0, 0x0002}, wanted: 3, err: "0x0003, only 0xffff, 0x0002: change WEFT_VERBS_PKEY"},
		"none at all":           {table: []uint16{0, 0x8000}, err: "subnet manager"},
	} {
		index, key, err := choosePKey(func(i int) (uint16, error) { return c.table[i], nil }, len(c.table), c.wanted)
		if c.err != "" {
			require.ErrorContains(t, err, c.err, name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, c.index, index, name)
		require.EqualValues(t, c.table[index], key, name)
	}
}

func TestPortsMeetOnlyInOnePartitionWithAFullMember(t *testing.T) {
	for keys, meet := range map[[2]pkey]bool{{0x8001, 0x8001}: true, {0x8001, 1}: true, {1, 0x8001}: true, {1, 1}: false, {0x8001, 0xffff}: false} {
		here, there := at(infiniBand("a", 1)), at(infiniBand("b", 1))
		here.pkey, there.pkey = keys[0], keys[1]
		if _, err := negotiateWith(here, there); meet {
			require.NoError(t, err, keys)
		} else {
			require.ErrorContains(t, err, "WEFT_VERBS_PKEY", keys)
		}
	}
}
