package segue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"segue/pb"
)

// The tool host waits only a few seconds for a worker that it has lost, so pauses stop growing early.
const quickFailures = 3

// Tool is a function that agents may call.
type Tool struct {
	// Spec is what the model is told, and whether a call needs approval or may be repeated.
	Spec *pb.Tool
	// Run serves one call, whose arguments the server has checked. Its context ends when nobody
	// waits for the result any more.
	Run func(ctx context.Context, call *pb.CallToolRequest) (*pb.ToolResult, error)
}

// NewTool makes a tool of a function that takes decoded arguments and returns text.
func NewTool[Arguments any](
	spec *pb.Tool, run func(context.Context, Arguments, *pb.ToolContext) (string, error),
) Tool {
	return Tool{spec, func(ctx context.Context, call *pb.CallToolRequest) (*pb.ToolResult, error) {
		var arguments Arguments
		if err := json.Unmarshal([]byte(call.GetArgumentsJson()), &arguments); err != nil {
			return nil, err
		}
		text, err := run(ctx, arguments, call.GetContext())
		return &pb.ToolResult{Success: true, Message: validText(text)}, err
	}}
}

// Worker offers tools to the agents of its key's tenant.
type Worker struct {
	// Name is what the console shows.
	Name  string
	Tools []Tool
	// OnReady, if set, is called each time that the tools have become callable.
	OnReady func()
	// OnLost, if set, is told of each connection that failed or ended, before the next is tried.
	OnLost func(error)
}

// Host serves a worker's tools, and reconnects for as long as it takes. When ctx ends it takes no
// new calls, finishes those it has, and returns nil. It fails only if the server refuses the worker.
func (c *Client) Host(ctx context.Context, worker Worker) error {
	for failures := 0; ; failures++ {
		session := &session{Worker: worker, ready: make(chan struct{})}
		err := session.serve(ctx, c.ToolHost)
		switch {
		case ctx.Err() != nil:
			return nil
		case c.conn.closed():
			return err
		case session.wasReady():
			failures = 0
		case Reason(err) == pb.ErrorReason_ERROR_REASON_LIMIT: // the tenant's rate, which passes
		case !passing(err) && !errors.Is(err, io.EOF):
			return err
		}
		if worker.OnLost != nil {
			worker.OnLost(err)
		}
		if failures > quickFailures {
			failures = quickFailures
		}
		if pause(ctx, failures) != nil {
			return nil
		}
	}
}

// session is one connection of a worker.
type session struct {
	Worker
	stream  pb.ToolHostService_ConnectClient
	ready   chan struct{}
	sending sync.Mutex
	cancels sync.Map // of each live call, by its id
}

func (s *session) serve(stop context.Context, host pb.ToolHostServiceClient) (err error) {
	// The stream outlives stop, so that live calls can still report.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-ctx.Done():
		case <-stop.Done():
			if !s.wasReady() {
				cancel()
				return
			}
			s.send(&pb.ConnectRequest{Kind: &pb.ConnectRequest_Drain{Drain: true}})
		}
	}()
	if s.stream, err = host.Connect(ctx); err != nil {
		return err
	}
	hello := &pb.WorkerHello{Name: s.Name}
	for _, tool := range s.Tools {
		hello.Tools = append(hello.Tools, tool.Spec)
	}
	s.send(&pb.ConnectRequest{Kind: &pb.ConnectRequest_Hello{Hello: hello}})
	for {
		reply, err := s.stream.Recv()
		if err != nil {
			return err
		}
		s.handle(ctx, reply)
	}
}

func (s *session) handle(ctx context.Context, reply *pb.ConnectResponse) {
	switch kind := reply.GetKind().(type) {
	case *pb.ConnectResponse_Ready:
		close(s.ready)
		if s.OnReady != nil {
			s.OnReady()
		}
	case *pb.ConnectResponse_Call:
		ctx, cancel := context.WithCancel(ctx)
		s.cancels.Store(kind.Call.GetId(), cancel)
		go func() {
			defer s.end(kind.Call.GetId())
			outcome := withinSize(kind.Call, s.run(ctx, kind.Call.GetRequest()))
			result := &pb.WorkerResult{Id: kind.Call.GetId(), Result: outcome}
			s.send(&pb.ConnectRequest{Kind: &pb.ConnectRequest_Result{Result: result}})
		}()
	case *pb.ConnectResponse_CancelId:
		s.end(kind.CancelId)
	}
}

func (s *session) end(id string) {
	if cancel, live := s.cancels.LoadAndDelete(id); live {
		cancel.(context.CancelFunc)()
	}
}

// run turns a tool's error or panic into a failed result.
func (s *session) run(ctx context.Context, call *pb.CallToolRequest) (result *pb.ToolResult) {
	defer func() {
		if cause := recover(); cause != nil {
			result = failed(call, cause)
		}
	}()
	for _, tool := range s.Tools {
		if tool.Spec.GetName() == call.GetName() {
			result, err := tool.Run(ctx, call)
			if err != nil {
				return failed(call, err)
			}
			return result
		}
	}
	return failed(call, "this worker has no such tool")
}

// send leaves a failure to Recv, which learns its cause.
func (s *session) send(request *pb.ConnectRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(request)
}

func (s *session) wasReady() bool {
	select {
	case <-s.ready:
		return true
	default:
		return false
	}
}

// withinSize replaces a result for which the server would end the stream.
func withinSize(call *pb.WorkerCall, result *pb.ToolResult) *pb.ToolResult {
	if int64(proto.Size(result)) <= call.GetMaxResultBytes() {
		return result
	}
	what := fmt.Sprintf("ran, but its result is over %d bytes. Ask for less.", call.GetMaxResultBytes())
	return failure(call.GetRequest().GetName(), pb.ErrorReason_ERROR_REASON_LIMIT, what)
}

func failed(call *pb.CallToolRequest, cause any) *pb.ToolResult {
	return failure(call.GetName(), pb.ErrorReason_ERROR_REASON_TOOL_EXECUTION, fmt.Sprint("failed: ", cause))
}

func failure(tool string, reason pb.ErrorReason, what string) *pb.ToolResult {
	message := validText("Tool " + tool + " " + what)
	return &pb.ToolResult{Message: message, Error: &pb.Error{Reason: reason, Message: message, Tool: tool}}
}

// validText mends bytes that protobuf would refuse, at the cost of the whole stream.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
