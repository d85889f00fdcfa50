package coll

// SkipIDs makes it as if the rank had used so many ids of its own share, and of the upper half.
func (g *Group) SkipIDs(own uint32, agreed uint64) {
	g.cfg.ids.own.Store(own)
	g.cfg.ids.agreed.Store(agreed)
}
