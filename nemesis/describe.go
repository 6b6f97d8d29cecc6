package nemesis

import (
	"fmt"
	"slices"
)

// describe puts the fault into words, now that its victims are known.
func (j *injection) describe() string {
	who := list(j.victims)
	switch {
	case len(j.victims) == len(j.order) && len(j.order) > 1:
		who = "every node"
	case len(j.victims) == 1 && j.victims[0] == j.leader:
		who += " (the leader)"
	case slices.Contains(j.victims, j.leader):
		who += fmt.Sprintf(" (%s leads)", j.leader)
	}
	f := j.fault
	share := ""
	if f.Share > 0 {
		share = fmt.Sprintf("%.3g%% of ", 100*f.Share)
	}
	messages := share + "the messages"
	if f.Type != "" {
		messages = fmt.Sprintf("%sthe %s messages", share, f.Type)
	}
	messages += " from " + who
	if len(f.To) > 0 {
		messages += " to " + list(f.To)
	}
	trigger := "just after it sends a message"
	if f.Type != "" {
		trigger = "just after it sends " + f.Type
	}
	switch f.Kind {
	case Partition:
		return f.Shape.describe(who, j.order)
	case Reset:
		return f.Shape.describe(who, j.order) + ", resetting connections"
	case PacketDelay:
		return fmt.Sprintf("delay %sthe packets of %s by %s", share, who, f.Delay)
	case PacketLoss:
		return fmt.Sprintf("drop %sthe packets of %s", share, who)
	case PacketDuplicate:
		return fmt.Sprintf("duplicate %sthe packets of %s", share, who)
	case MessageDrop:
		return "drop " + messages
	case MessageDelay:
		return fmt.Sprintf("delay %s by %s", messages, f.Delay)
	case MessageDuplicate:
		return "duplicate " + messages
	case MessageReorder:
		return fmt.Sprintf("reorder %s, within %s", messages, f.Delay)
	case MessageKill:
		return fmt.Sprintf("kill %s %s", who, trigger)
	case MessageCut:
		return fmt.Sprintf("cut off %s %s", who, trigger)
	case Byzantine:
		return fmt.Sprintf("make %s a traitor (%s)", who, f.Lie)
	case Kill, Pause:
		return fmt.Sprintf("%s %s", f.Kind, who)
	}
	return fmt.Sprintf("%s on %s", f.Kind, who)
}
