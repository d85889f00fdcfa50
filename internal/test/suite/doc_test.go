// Package suite_test holds package mpi to its point-to-point rules, from the
// outside. A rule is written once, as a scenario, and runs on every transport.
// In memory and on shm and tcp it runs with each protocol forced in turn. A scenario is
// a safe MPI program: it must finish even if every Send waits for its receive.
//
// WEFT_TEST_TRANSPORTS lists the transports, with commas between, and forces each
// protocol on them all. "memory" is the in-memory link, and "two-hosts:apart" and
// "two-hosts:together" are shm and a network link in one job. One that cannot be had is
// a failure. -short shrinks the counts, and the lists of transports and protocols that were not chosen.
//
// With WEFT_TEST_LAUNCHED=1 the test binary is one rank of a job
// of four or more under any launcher, and runs the scenarios on that job's own
// transport. The build tag huge adds messages of several GiB.
package suite_test
