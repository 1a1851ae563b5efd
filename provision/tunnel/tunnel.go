// Package tunnel is the one SSH connection between dodo and a cluster that dodo cannot dial. An Agent beside the
// cluster opens it, and a Link is dodo's end. Each side can ask the other for connections, to a few fixed targets.
package tunnel

// User is the SSH user name of every agent. No Unix user has a colon, so nobody's ssh sends it by chance.
const User = "dodo:agent"

// What an agent may ask of dodo. It gets nothing else.
const (
	// JoinChannel carries the talk by which a cluster is registered.
	JoinChannel = "join@dodo"
	// AttachRequest makes the connection that of the agent's cluster.
	AttachRequest = "attach@dodo"
	// CallbackChannel is a connection from the cluster to dodo's callback endpoint.
	CallbackChannel = "callback@dodo"
)

// UnknownKey is dodo's answer to the AttachRequest of an agent that has no cluster.
const UnknownKey = "unknown key"

// dialChannel is all that dodo may ask of an agent.
const dialChannel = "dial@dodo"

// Target is what dodo can ask an agent to connect to. The agent alone knows its address.
type Target struct {
	Name string
	// Port is that of a published port.
	Port uint16
}

var (
	// APIServer is that of the agent's cluster.
	APIServer = Target{Name: "api"}
	// Ingress is Traefik's entry point for HTTPS.
	Ingress = Target{Name: "ingress"}
)

const publishedPort = "port"

// PublishedPort is a TCP port that an app has published.
func PublishedPort(port uint16) Target { return Target{Name: publishedPort, Port: port} }

// dialRequest opens a dialChannel. First are the first bytes for the target, which saves them a round trip.
type dialRequest struct {
	Name  string
	Port  uint32
	First []byte
}

// callbackRequest opens a CallbackChannel.
type callbackRequest struct{ From string }
