package local

import (
	"io/fs"
	"strings"
)

// remedy names the likeliest reason why namespaces failed on a machine, and its fix.
func remedy(root fs.FS, user int) string {
	is := func(setting, value string) bool {
		text, err := fs.ReadFile(root, "proc/sys/"+setting)
		return err == nil && strings.TrimSpace(string(text)) == value
	}
	exists := func(path string) bool {
		_, err := fs.Stat(root, path)
		return err == nil
	}
	switch {
	case is("user/max_user_namespaces", "0"):
		return "user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=15000`"
	case user != 0 && is("kernel/unprivileged_userns_clone", "0"):
		return "only root may make user namespaces here: run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case user != 0 && is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces here, as on Ubuntu 24.04: run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
	case exists(".dockerenv") || exists("run/.containerenv"):
		return "containers forbid new namespaces by default: start this one with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or run outside it"
	}
	return "the local runtime needs Linux 5.12 with user namespaces and the bridge and veth modules (`sudo modprobe -a bridge veth`); otherwise use --runtime docker"
}
