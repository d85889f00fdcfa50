// Package profile records where a rank's time in weft goes, and keeps that in the files which
// package format describes.
//
// The layers above begin a [Call] for each call of the program, and pass it down as the context, so
// that a wait finds the call that it belongs to. They do not name the call: its name and its line
// both come from the stack. These invariants hold:
//
//   - No instant is counted twice. Calls that are in progress at once share the time equally.
//   - Every table has a bound that does not depend on the length of the run, and what does not
//     fit is still counted in the totals.
//   - A call from a line that has been seen before allocates nothing.
//   - The engine's lock may be held when the recorder's is taken, and never the other way round.
package profile
