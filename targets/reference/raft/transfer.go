package raft

// onTransferLeadership hands over to the server that asks, or if that is the leader itself, to the voter with
// the longest log. The leader takes no proposals meanwhile, so that the other can catch up (thesis §3.10).
func (n *node) onTransferLeadership(m message) {
	var best *progress
	for _, voter := range n.config.Voters {
		p := n.lead.peers[voter.Name]
		if p != nil && (voter == m.From || m.From == n.Self && (best == nil || p.matchIndex > best.matchIndex)) {
			best = p
		}
	}
	if best == nil {
		n.refuse(m)
		return
	}
	n.logger.Printf("transferring leadership to %s", best.Name)
	n.lead.transferee, n.lead.transferUntil, n.lead.transferSent = best.Name, n.now+electionTimeout, false
}

func (n *node) continueTransfer() {
	switch l := n.lead; {
	case l.transferee == "":
	case n.rules.transferExpired():
		n.logger.Printf("giving up the transfer to %s", l.transferee)
		l.transferee = ""
	case !l.transferSent && l.peers[l.transferee].matchIndex == n.log.lastIndex():
		l.transferSent, l.invited = true, true
		n.send(message{Kind: timeoutNow, To: l.transferee})
	}
}

// transferExpired lets the leader take proposals again when the other server has not taken over in time.
func (n *node) transferExpired() bool { return n.now >= n.lead.transferUntil }

func (n *node) onTimeoutNow(m message) {
	if n.config.isVoter(n.Self) {
		n.logger.Printf("%s asks this server to take over", m.From.Name)
		n.becomeCandidate(true)
	}
}
