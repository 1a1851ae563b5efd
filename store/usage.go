package store

import "time"

// Volumes has the latest measurement of each environment's volumes, by its ID.
const Volumes Table[Measurement] = "volume-usage"

// Measurement is of all of an environment's volumes.
type Measurement struct {
	Time    time.Time     `json:"time"`
	Volumes []VolumeUsage `json:"volumes,omitempty"`
}

// VolumeUsage is in bytes. Free is what is left of its size, or of its disk if that is less.
type VolumeUsage struct {
	App  string `json:"app"`
	Name string `json:"name"`
	Size int64  `json:"size"`
	Used int64  `json:"used"`
	Free int64  `json:"free"`
}
