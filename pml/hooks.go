package pml

import "context"

// Hooks are how tests reach an engine that package mpi makes. They travel in the
// context given to Init, so that they are no part of the public API.
type Hooks struct {
	Observe func(*Engine)
	Manual  bool
}

type hooksKey struct{}

// HooksFrom returns the hooks set on ctx, if any.
func HooksFrom(ctx context.Context) Hooks {
	h, _ := ctx.Value(hooksKey{}).(Hooks)
	return h
}

// Observe has f called with the new engine.
func Observe(ctx context.Context, f func(*Engine)) context.Context {
	h := HooksFrom(ctx)
	h.Observe = f
	return context.WithValue(ctx, hooksKey{}, h)
}

// Manual sets [Config.Manual], so that a seeded test replays exactly.
func Manual(ctx context.Context) context.Context {
	h := HooksFrom(ctx)
	h.Manual = true
	return context.WithValue(ctx, hooksKey{}, h)
}
