package catalog

import "github.com/weir/weir/state"

// Link is a connector and its options, secrets included.
type Link struct {
	Connector string            `json:"Connector"`
	Options   map[string]string `json:"Options"`
	Zone      string            `json:"Zone"`
	// Start is where a source began, by partition. One that is not there began at its oldest record.
	Start map[string]Position `json:"Start,omitempty"`
}

// Position is a place in a partition.
type Position struct {
	// Offset is that of the next record. It only grows.
	Offset int64 `json:"Offset"`
	// Note is whatever else the connector needs in order to go on, such as the
	// identity of what the offset is in.
	Note string `json:"Note,omitzero"`
}

// Sink sends a view's or a table's changes through a connector.
type Sink struct {
	ID   state.ViewID `json:"ID"`
	Name string       `json:"Name"`
	View state.ViewID `json:"View"`
	Link *Link        `json:"Link"`
	// Paused is set if it must not connect or send.
	Paused bool `json:"Paused,omitzero"`
}
