package agent

import (
	"context"
	"encoding/json"

	"golang.org/x/crypto/ssh"

	"dodo/provision/clusterops"
	"dodo/provision/tunnel"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

var errCutOff error = errs.Unavailable.Errorf("the connection to dodo has ended").Hint("run the same command again")

// talk is the channel on which a cluster joins.
type talk struct {
	client *tunnel.Client
	out    *json.Encoder
	in     *json.Decoder
}

func startTalk(ctx context.Context, s state) (*talk, error) {
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	client, err := s.Server.Connect(ctx, key)
	if err != nil {
		return nil, err
	}
	channel, requests, err := client.OpenChannel(tunnel.JoinChannel, nil)
	if err != nil {
		_ = client.Close()
		return nil, errs.Unavailable.Errorf("dodo does not take the request: %s", text.Line(err.Error()))
	}
	go ssh.DiscardRequests(requests)
	return &talk{client, json.NewEncoder(channel), json.NewDecoder(channel)}, nil
}

func (t *talk) close() { _ = t.client.Close() }

// ask sends a message, and returns dodo's next.
func (t *talk) ask(message any) (clusterops.JoinReply, error) {
	_ = t.out.Encode(message) // dodo may have said why it reads no more
	return t.next()
}

func (t *talk) next() (reply clusterops.JoinReply, err error) {
	if t.in.Decode(&reply) != nil {
		return reply, errCutOff
	}
	if refusal := reply.Error; refusal != nil {
		return reply, refusal.Code.Errorf("%s", text.Plain(refusal.Error)).Hint("%s", text.Plain(refusal.Hint))
	}
	return reply, nil
}
