package segue

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"segue/pb"
)

// Fold is a run, as far as the events given to Add tell. Its zero value is ready for use.
type Fold struct {
	run       pb.Run
	agents    map[string]*foldedAgent
	answering *foldedAgent
}

type foldedAgent struct {
	*pb.AgentRun
	text strings.Builder // Output points into it, so a delta does not copy the text before it
	uses map[string]int  // by id, the index in ToolUses
}

// Run is the run so far. Later events change it in place.
func (f *Fold) Run() *pb.Run { return &f.run }

// Add folds in the next event, by the rules that pb.Event documents.
func (f *Fold) Add(event *pb.Event) {
	run := &f.run
	switch kind := event.GetKind().(type) {
	case *pb.Event_TextDelta:
		f.agent(event).write(kind.TextDelta.GetText())
	case *pb.Event_TextReset:
		agent := f.agent(event)
		agent.text.Reset()
		agent.write(kind.TextReset.GetText())
	case *pb.Event_AgentStatus:
		f.changeAgent(event, kind.AgentStatus)
	case *pb.Event_ApprovalRequest:
		f.agent(event).put(kind.ApprovalRequest)
	case *pb.Event_ToolCall:
		f.agent(event).put(kind.ToolCall)
	case *pb.Event_ToolResult:
		f.agent(event).put(kind.ToolResult)
	case *pb.Event_ModelCall:
		agent := f.agent(event)
		agent.Provider, agent.Model = kind.ModelCall.GetProvider(), kind.ModelCall.GetModel()
	case *pb.Event_Failover:
		agent := f.agent(event)
		agent.Failovers = append(agent.Failovers, kind.Failover)
	case *pb.Event_Usage:
		agent := f.agent(event)
		agent.Usage = addUsage(agent.Usage, kind.Usage.GetUsage())
		run.Usage = addUsage(run.Usage, kind.Usage.GetUsage())
	case *pb.Event_Started:
		proto.Merge(run, kind.Started.GetRun())
	case *pb.Event_Phase:
		f.changePhase(event, kind.Phase)
	case *pb.Event_Plan:
		run.Plan = kind.Plan
	case *pb.Event_Notice:
		run.Notices = append(run.Notices, kind.Notice)
	case *pb.Event_Citations:
		run.Sources = kind.Citations.GetSources()
	}
	if f.answering != nil {
		run.Output = f.answering.Output
	}
}

func (f *Fold) agent(event *pb.Event) *foldedAgent {
	agent := f.agents[event.AgentId]
	if agent == nil {
		if f.agents == nil {
			f.agents = map[string]*foldedAgent{}
		}
		agent = &foldedAgent{AgentRun: &pb.AgentRun{Id: event.AgentId}, uses: map[string]int{}}
		f.agents[event.AgentId] = agent
		f.run.Agents = append(f.run.Agents, agent.AgentRun)
	}
	return agent
}

func (f *Fold) changePhase(event *pb.Event, change *pb.PhaseChange) {
	f.run.Phase, f.run.Status = change.GetPhase(), change.GetStatus()
	if change.GetError() != nil {
		f.run.Error = change.Error
	}
	switch f.run.Status {
	case pb.RunStatus_RUN_STATUS_DONE, pb.RunStatus_RUN_STATUS_FAILED, pb.RunStatus_RUN_STATUS_CANCELLED:
		f.run.FinishTime = event.Time
	}
}

func (f *Fold) changeAgent(event *pb.Event, change *pb.AgentStatusChange) {
	agent := f.agent(event)
	agent.Status = change.GetStatus()
	if change.GetInfo() != nil {
		agent.Info = change.Info
	}
	if change.GetInfo().GetAnswers() {
		f.answering = agent
	}
	if change.GetError() != nil {
		agent.Error = change.Error
	}
	switch agent.Status {
	case pb.AgentStatus_AGENT_STATUS_THINKING:
		if agent.StartTime == nil {
			agent.StartTime = event.Time
		}
	case pb.AgentStatus_AGENT_STATUS_DONE, pb.AgentStatus_AGENT_STATUS_ERROR, pb.AgentStatus_AGENT_STATUS_CANCELLED:
		agent.FinishTime = event.Time
	}
}

func (a *foldedAgent) write(text string) {
	a.text.WriteString(text)
	a.Output = a.text.String()
}

// put replaces the tool use of the same id, or adds it.
func (a *foldedAgent) put(use *pb.ToolUse) {
	if at, known := a.uses[use.GetId()]; known {
		a.ToolUses[at] = use
		return
	}
	a.uses[use.GetId()] = len(a.ToolUses)
	a.ToolUses = append(a.ToolUses, use)
}

// addUsage adds counts field by field, and flags by "or".
func addUsage(total, more *pb.Usage) *pb.Usage {
	more.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if total == nil {
			total = &pb.Usage{}
		}
		if field.Kind() == protoreflect.Int64Kind {
			value = protoreflect.ValueOfInt64(total.ProtoReflect().Get(field).Int() + value.Int())
		}
		total.ProtoReflect().Set(field, value)
		return true
	})
	return total
}
