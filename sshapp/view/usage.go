package view

import (
	"fmt"

	"dodo/provision/usage"
	"dodo/store/util/text"
)

// UsageHeader names the cells of Usage.
const UsageHeader = "MEMORY CPU DISK REQUESTS RESTARTS"

// Usage spells what an app or an environment uses. CPU is in percent of one core.
func Usage(f usage.Figures) []string {
	memory, cpu, disk := "", "", ""
	if f.Memory > 0 {
		memory, cpu = text.Bytes(f.Memory), fmt.Sprintf("%.1f%%", 100*f.CPU)
	}
	if f.DiskSize > 0 {
		disk = text.Bytes(f.Disk) + " of " + text.Bytes(f.DiskSize)
	}
	return []string{memory, cpu, disk, fmt.Sprint(f.Requests), fmt.Sprint(f.Restarts)}
}
