package rendezvous

import (
	"slices"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// maxSurveyEntries keeps the reports of a whole job well within one message.
const maxSurveyEntries = 1 << 20

// A survey gathers the hang report of every rank, for the members that have asked.
type survey struct {
	serial  int
	askers  []*peer
	pending map[*peer]bool // the members that have yet to answer
	reports []hang.Report  // by rank
	entries int
}

// ask starts a survey, unless one is under way.
func (c *coordinator) ask(asker *peer) {
	s := &c.survey
	if len(s.askers) > 0 {
		if !slices.Contains(s.askers, asker) {
			s.askers = append(s.askers, asker)
		}
		return
	}
	serial := s.serial + 1
	*s = survey{serial: serial, askers: []*peer{asker}, pending: map[*peer]bool{}}
	for _, p := range c.members {
		why := "has left the job"
		if !p.left {
			why, s.pending[p] = "does not answer", true
			p.send(message{Kind: kindSurvey, Serial: serial})
		}
		s.reports = append(s.reports, hang.Absent(p.Index*c.RanksEach, c.RanksEach, why)...)
	}
	c.after(answerTime, func() { c.endSurvey(serial) })
}

func (c *coordinator) addReports(p *peer, serial int, reports []hang.Report) {
	s := &c.survey
	if serial != s.serial || !s.pending[p] {
		return // They have come too late.
	}
	for _, r := range reports {
		if s.entries += len(r.Sends) + len(r.Receives) + len(r.Unexpected); s.entries > maxSurveyEntries {
			r = hang.Report{Rank: r.Rank, Absent: "is left out, as the job's reports are too long"}
		}
		if c.hasRank(r.Rank) && c.owner(r.Rank) == p {
			s.reports[r.Rank] = r
		}
	}
	if delete(s.pending, p); len(s.pending) == 0 {
		c.endSurvey(serial)
	}
}

func (c *coordinator) endSurvey(serial int) {
	if s := &c.survey; serial == s.serial {
		for _, p := range s.askers {
			p.send(message{Kind: kindReports, Reports: s.reports})
		}
		*s = survey{serial: serial}
	}
}
