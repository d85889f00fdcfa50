package check

// hosts returns the ranks of each host, in the order of their first ranks.
func hosts(size int, hostOf func(rank int) int) (all [][]int) {
	index := map[int]int{}
	for rank := range size {
		host := hostOf(rank)
		if _, seen := index[host]; !seen {
			index[host], all = len(all), append(all, nil)
		}
		all[index[host]] = append(all[index[host]], rank)
	}
	return all
}

// schedule returns the pairs to test, in rounds. No host is in two pairs of one round.
func schedule(hosts [][]int) (rounds [][][2]int) {
	busy := map[[2]int]bool{} // by round and host
	add := func(hostA, i, hostB, j int) {
		round := 0
		for busy[[2]int{round, hostA}] || busy[[2]int{round, hostB}] {
			round++
		}
		busy[[2]int{round, hostA}], busy[[2]int{round, hostB}] = true, true
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		a, b := hosts[hostA][i%len(hosts[hostA])], hosts[hostB][j%len(hosts[hostB])]
		rounds[round] = append(rounds[round], [2]int{min(a, b), max(a, b)})
	}
	for host, ranks := range hosts {
		for i := 0; i < len(ranks) && len(ranks) > 1; i += 2 {
			add(host, i, host, i+1)
		}
	}
	for host, ranks := range hosts {
		next := (host + 1) % len(hosts)
		if next == 0 && len(hosts) <= 2 {
			break // The ring would only repeat itself.
		}
		for i := range max(len(ranks), len(hosts[next])) {
			add(host, i, next, i)
		}
	}
	return rounds
}
