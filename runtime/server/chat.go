package server

import (
	"strings"

	"github.com/sinter/sinter/runtime/engine"
)

var (
	notYetInChat = []unsupported{
		{"tool_choice", []string{`"none"`, `"auto"`}},
		{"functions", []string{"[]"}},
		{"function_call", []string{`"none"`, `"auto"`}},
		{"web_search_options", nil},
		{"reasoning_effort", nil},
		{"modalities", []string{`["text"]`}},
		{"audio", nil},
		{"documents", []string{"[]"}},
		{"chat_template", nil},
		{"add_generation_prompt", []string{"true"}},
		{"continue_final_message", []string{"false"}},
	}
	notYetInMessage = []unsupported{{"tool_calls", []string{"[]"}}, {"function_call", nil}, {"audio", nil}}
)

// readChat reads a request to /v1/chat/completions.
func readChat(body object, c *call) dialect {
	readConversation(body, &c.Request)
	includeUsage := readShared(body, c)
	body.get("logprobs", &c.Logprobs)
	if within(body, "top_logprobs", &c.TopLogprobs, 0, engine.MaxTopLogprobs); c.TopLogprobs > 0 && !c.Logprobs {
		body.refuse("top_logprobs", "needs logprobs; set that to true")
	}
	return &chatDialect{newOpenAI(c, "chatcmpl-", "chat.completion.chunk", includeUsage)}
}

func readConversation(body object, req *engine.Request) {
	if canonical(body.fields["tool_choice"]) != `"none"` { // which hides them
		body.refuseAny([]unsupported{{"tools", []string{"[]"}}})
	}
	body.refuseAny(notYetInChat)
	for message := range body.objects("messages") {
		req.Messages = append(req.Messages, readMessage(message))
	}
	if len(req.Messages) == 0 {
		body.refuse("messages", "is empty; give at least one")
	}
	if body.object("chat_template_kwargs").fields != nil {
		req.Variables = body.fields["chat_template_kwargs"]
	}
}

func readMessage(message object) (m engine.Message) {
	message.refuseAny(notYetInMessage)
	switch message.need("role", &m.Role); m.Role {
	case "system", "user", "assistant":
	case "developer":
		m.Role = "system"
	default:
		message.refuse("role", "is %.40q, which is not supported; use system, developer, user or assistant", m.Role)
	}
	switch {
	case message.isList("content"):
		m.Content = readParts(message)
	case message.try("content", &m.Content):
	case message.has("content") || m.Role != "assistant":
		message.refuse("content", "must be a string or a list of text parts")
	}
	return m
}

func readParts(message object) string {
	var texts []string
	for part := range message.objects("content") {
		var kind, text string
		if part.need("type", &kind); kind != "text" && kind != "refusal" {
			part.refuse("type", "is %.40q, which is not supported; send only text", kind)
		}
		part.need(kind, &text)
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n")
}

type chatMessage struct {
	Role    string  `json:"role,omitempty"`
	Content *string `json:"content,omitempty"`
}

type chatCandidate struct {
	Token   string  `json:"token"`
	Logprob float64 `json:"logprob"`
	Bytes   []int   `json:"bytes"`
}

type chatToken struct {
	chatCandidate
	TopLogprobs []chatCandidate `json:"top_logprobs"`
}

type chatDialect struct{ openAI }

func (d *chatDialect) whole(reply engine.Reply) any {
	return d.wholeWith("chat.completion", reply, choice{Message: &chatMessage{"assistant", &reply.Text}, Logprobs: d.describe(reply.Logprobs)})
}

func (d *chatDialect) opening() []event {
	return d.chunk(choice{Delta: &chatMessage{"assistant", new("")}})
}

func (d *chatDialect) piece(p engine.Piece) []event {
	return d.chunk(choice{Delta: &chatMessage{Content: &p.Text}, Logprobs: d.describe(p.Logprobs)})
}

func (d *chatDialect) closing(reply engine.Reply) []event {
	return d.closingWith(reply, choice{Delta: &chatMessage{}})
}

func (d *chatDialect) describe(tokens []engine.Token) any {
	if !d.logprobs {
		return nil
	}
	candidate := func(c engine.Candidate) chatCandidate {
		return chatCandidate{tokenText(c.Bytes), c.Logprob, byteList(c.Bytes)}
	}
	content := []chatToken{}
	for _, t := range tokens {
		top := []chatCandidate{}
		for _, c := range t.Likeliest {
			top = append(top, candidate(c))
		}
		content = append(content, chatToken{candidate(t.Candidate), top})
	}
	return map[string]any{"content": content, "refusal": nil}
}
