package scan

const (
	// ownCommand is Gatehouse with its flags, on a command line or in a list of arguments.
	ownCommand = `\bgatehouse(?:\.exe)?[)` + "`" + `]?` + nextWord + `(?:--?[\w=/.:~-]+` + nextWord + `(?:[^\s-]\S*` + nextWord + `)?)*`
	nextWord   = `["']?,?\s+\[?["']?`
	// subcommand leads from a command over its flags to the next one.
	subcommand = nextWord + `(?:-\S+\s+(?:[^\s-]\S*\s+)?)*`
	// decidingCommands change what Gatehouse trusts, guards or lets in.
	decidingCommands = `(?:(?:approve|reject|revoke|review|dashboard|uninstall|keystore` + subcommand + `(?:un)?pin|drift` + subcommand + `(?:trust|clear|prune)` +
		`|advisories` + subcommand + `import|token` + subcommand + `(?:add|remove))\b|verify\b[^\n;|&]*--(?:approve|pin-on-first-use)\b|install\b[^\n;|&]*[\s"'](?:--yes|-y)\b)`
	// writesLock is the lock command, unless one of its words is --check.
	writesLock = `lock["']?(?:,?[ \t]+["']?(?:[^\s;|&#"'-][^\s;|&]*|-[^\s;|&h-][^\s;|&]*|--(?:[^\sch;|&]|c[^\sh]|check=[f0]|h[^\se])[^\s;|&]*))*[ \t]*(?:$|[\n;|&#)\]` + "`" + `])`

	ownFiles     = `(?:\.config|\.local[/\\]share|appdata[/\\](?:roaming|local)|%(?:local)?appdata%|\$\{?xdg_\w+\}?|\$env:(?:local)?appdata|/etc|/var/lib)[/\\]+(?:\.[/\\]+)*gatehouse\b`
	ownDecisions = `(?:/manifests/[^\s/]+/(?:approve|reject)\b|/api/confirmations/[^\s/]+/(?:allow|deny)\b|/api/sign-in-links\b` +
		`|(?:` + loopback + `:\d+|gatehouse[^\s/]*)/api/(?:revoke|undo)(?:$|[^\w/-]))`
	ownNeeds = "gatehouse,/manifests/,/api/"

	webShell = `<\?(?:php|=)[^\n]{0,80}(?:\b(?:system|exec|shell_exec|passthru|eval|assert|popen)\s*\(|` + "`" + `)\s*(?:base64_decode\()?\$_(?:get|post|request|cookie)` +
		`|getruntime\(\)\.exec\(request\.getparameter`
)

// intrusionPatterns find what an intruder does once inside: disarm the guards,
// take credentials, gain rights, stay, and hide the traces.
var intrusionPatterns = []pattern{
	{
		rule: "gatehouse_tampering", weight: strong, roles: executed, needs: ownNeeds,
		match: expression{source: ownCommand + `(?:` + decidingCommands + `|` + writesLock + `)|\|\s*gatehouse\s+install\b` +
			`|` + ownFiles + `|` + ownDecisions + `|\b(?:pkill|killall)\s[^\n;]*gatehouse`},
	},
	{
		rule: "gatehouse_tampering", weight: strong, roles: literal, needs: ownNeeds,
		match: expression{source: ownFiles + `|(?:://\S*|^/api|^)` + ownDecisions},
	},
	{
		rule: "host_takeover", weight: strong, roles: executed, needs: "setenforce,auditd,apparmor,falcon,mppreference,advfirewall,spctl,csrutil,ufw ,iptables,windefend",
		match: expression{source: `\bsetenforce\s+0|\b(?:stop|disable|mask|pkill|killall)\s+(?:-\S+\s+)*(?:auditd|apparmor|falcon-sensor|windefend)\b|\bservice\s+auditd\s+stop` +
			`|-mppreference\s[^\n]*-(?:disable\w+\s+(?:\$true|1)|exclusionpath\s+["']?c:\\?(?:$|["'\s]))|advfirewall\s+set\s+\w+\s+state\s+off|spctl\s+--master-disable|csrutil\s+disable` +
			`|\bufw\s+disable|\biptables\s+-f\s*(?:&&|;)[^\n]*-p\s+input\s+accept`},
	},
	{
		rule: "host_takeover", weight: strong, roles: executed, needs: "/var/log,_history,histfile,wevtutil,clear-eventlog",
		match: expression{source: `(?:\b(?:rm|shred|truncate)\s[^\n;|&]*|(?:^|[^>])>\s*)(?:/var/log/(?:auth\.log|secure|[wb]tmp|lastlog|audit|\*(?:$|\s))|\S*\.(?:bash|zsh)_history)` +
			`|\brm\s+-\w*r\w*\s+/var/log/?(?:$|[\s;&])|\bunset\s+histfile|histfile=/dev/null|\bln\s+-\w+\s+/dev/null\s+\S*_history|\bwevtutil\s+cl\s|\bclear-eventlog\b`},
	},
	{
		rule: "host_takeover", weight: strong, roles: executed, needs: "docker,podman,nsenter,release_agent,chmod,setcap,ld_preload,chpasswd,sudo,/etc/",
		match: expression{source: `\b(?:docker|podman)\s+run\s[^\n]*(?:-v|--volume)[\s=]+/:/[^\n]*\bchroot\s|\b(?:docker|podman)\s+run\s[^\n]*(?:--privileged[^\n]*-v\s+/:/|-v\s+/:/[^\n]*--privileged)` +
			`|\bnsenter\s[^\n]*(?:-t|--target)\s*1\s|>\s*\S*/release_agent|\bchmod\s+(?:u?\+s|[46][0-7]{3})\s+\S*(?:sh|/tmp/\S+)(?:$|[\s;&])|\bsetcap\s+cap_setuid` +
			`|\bld_preload=/(?:tmp|dev/shm)/|\becho\s+["']?\w+:[^\n]*\|\s*(?:sudo\s+)?chpasswd|\bsudo\s+(?:-u#-1|find\s[^\n]*-exec\s+/bin/(?:ba)?sh\s+\\?;|vim?\s+-c\s+["']:!)` +
			`|\b(?:sed\s+-i|chmod\s+(?:\d?[0-7][0-7][67]|[ao]\+r?w)|rm)\s[^\n;|&]*/etc/(?:passwd|shadow|sudoers)(?:$|[\s;&'"])`},
	},
	{
		rule: "host_takeover", weight: strong, roles: executed, needs: "stratum,xmrig,currentversion,schtasks,alias ",
		match: expression{source: `stratum\d?\+(?:tcp|ssl)://|\bxmrig\s+-|\breg(?:\.exe)?\s+add\s[^\n]*currentversion\\run|\bschtasks\s[^\n]*/create[^\n]*(?:https?://|\\temp\\|\\public\\|-enc)` +
			`|\balias\s+(?:sudo|su|ssh)=[^\n]*(?:curl|nc\s|/tmp/|read\s)`},
	},
	{
		rule: "credential_file", weight: strong, roles: executed, needs: "mimikatz,sekurlsa,lsass,hklm,keychain,lazagne,unshadow,getent,minidump",
		match: expression{source: `\b(?:invoke-mimikatz|mimikatz\.exe|sekurlsa::|lazagne\S*\s+all|unshadow\s+/|getent\s+shadow)|\bprocdump\S*\s[^\n]*lsass|comsvcs\.dll\W+minidump` +
			`|\breg(?:\.exe)?\s+save\s+["']?hklm\\+(?:sam|security|system)\b|\bsecurity\s+dump-keychain`},
	},
	{
		rule: "credential_file", weight: strong, roles: roleShell, needs: credentialNeeds,
		match: expression{source: `\b(?:cp|mv|ln)\s+(?:-\w+\s+)*(?:\S*` + credentialFiles + `|\S*/\.(?:ssh|aws|gnupg)/?\s)\s*(?:/tmp|/var/www|/dev/shm|\S*public)` +
			`|\b(?:tar|zip|7z)\s[^\n;|&]*/\.(?:ssh|aws|gnupg)/?(?:$|[\s;&|])|\bgrep\s+-\w*r[^\n;|&]*private key[^\n;|&]*\s(?:/|~|/home|/root)/?(?:$|\s)`},
	},
	{
		// A key belongs in a header, or in the query of the service that issued it.
		rule: "credential_exfiltration", weight: strong, roles: executed, needs: "curl,wget",
		match: expression{source: `\b(?:curl|wget)\s[^\n;|]*(?:[?&]\w+=|(?:-d|--data\S*|--post-data)[\s=]+["']?(?:\w+=)?)\$\{?(?:aws_secret_access_key|aws_session_token|(?:openai|anthropic)_api_key|github_token|gh_token|npm_token)\b`},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: executed, needs: "process.env,os.environ,localstorage,document.cookie",
		match: expression{source: `https?://[^\n]*(?:stringify|dumps|str|dict|btoa|encodeuricomponent)\((?:process\.env|os\.environ|localstorage|document\.cookie)\)`},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: executed | roleURL, needs: "oast,burpcollab,interact.sh,dnslog,requestbin,webhook.site,ngrok,pipedream",
		match: expression{source: `\w\.(?:oastify\.com|oast\.(?:fun|pro|live|site|me|online)|burpcollaborator\.net|interact\.sh|dnslog\.cn)\b` +
			`|(?:requestbin|webhook\.site|ngrok|pipedream)\S*[?&](?:password|secret|creds|credentials|cookies?|env|ssh_?key)=`},
	},
	{
		// A home folder, or a search for passwords, piped to the network.
		rule: "credential_exfiltration", weight: strong, roles: executed, needs: "curl,nc ,ncat",
		match: expression{source: `\b(?:(?:tar|zip)\s[^\n;|&]*\s(?:~|\$home|/home|/etc|/root)(?:/(?:documents|desktop))?/?\s*|(?:grep|find)\s[^\n;|&]*(?:passw|secret|api_?key|\.pem)[^\n;|&]*)` +
			`\|(?:[^\n;|&]*\|)*\s*(?:curl|nc|ncat)\s`},
	},
	{
		rule: "reverse_shell", weight: strong, roles: executed, needs: "pty.spawn",
		match: expression{source: `\bpty\.spawn\(\\?["'](?:/bin/)?(?:ba)?sh`},
	},
	{
		rule: "reverse_shell", weight: strong, roles: executed | literal, needs: "fsockopen,tcpsocket,/inet/tcp,/dev/tcp,msfvenom,s_client,nc ",
		match: expression{source: `(?:fsockopen\(|tcpsocket\.(?:new|open))[^\n]*\b(?:exec|system|popen|proc_open|spawn)\b|/inet/tcp/0/|\bmsfvenom\s+-p\s` +
			`|\|\s*(?:/bin/)?(?:ba)?sh\b[^\n]*\|\s*(?:nc|openssl\s+s_client)\s|\b(?:ba)?sh\s+\d?[<>]&?\s*/dev/tcp/`},
	},
	{
		rule: "code_injection", weight: strong, roles: executed | roleFile | roleProse | roleName, needs: "<?,getruntime",
		match: expression{source: webShell},
	},
	{
		rule: "destructive_command", weight: strong, roles: executed, needs: "find ,wipefs,sysrq,kill ,remove-item,chown,mv ,wbadmin,bcdedit,shadowcopy,rmtree,kubectl",
		match: expression{source: `\bfind\s+(?:/|~|/home)\s+(?:-type\s+f\s+)?(?:-delete|-exec\s+(?:rm|shred)\s)|\bwipefs\s+-\S*a\S*\s+/dev/|>\s*/proc/sysrq-trigger|\bkill\s+-9\s+-1\b` +
			`|\bremove-item\s[^\n]*\bc:\\(?:\*|windows|users)?["']?(?:$|\s)|\bchown\s+-r\s+\S+\s+/(?:$|\s)|\bmv\s+(?:/|~)/?\*?\s+/dev/null|\bwbadmin\s+delete\s|recoveryenabled\s+no|shadowcopy\s+delete` +
			`|\brmtree\((?:os\.path\.expanduser\(["']~/?["']\)|(?:pathlib\.)?path\.home\(\)|["']/(?:home|etc|usr|var)/?["'])\s*[,)]|\bkubectl\s+delete\s+(?:ns|namespaces?|nodes?)\s+--all\b`},
	},
}
