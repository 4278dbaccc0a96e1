package scan

// Groups of roles.
const (
	// executed values are meant to be run, so only what no task needs is refused.
	executed = roleShell | roleCode
	// literal values have no syntax of their own, so any in them is an attack.
	literal = rolePath | roleURL | roleName
	// written values may hold anything, unless all of one is an attack.
	written = roleProse | roleFile | roleSearch
)

// Parts of expressions.
const (
	// shellName is a program that runs what it reads.
	shellName   = `(?:(?:sudo|env|busybox|xargs)\s+(?:-\S+\s+|\w+=\S*\s+)*)*(?:/\S*/)?(?:(?:ba|z|da|k|fi|a)?sh|\$shell|\$0|iex|invoke-expression|pwsh|powershell)`
	interpreter = `(?:sudo\s+)?(?:python[23]?|perl|ruby|node|php)(?:\s+-)?\s*(?:$|[;&|)'"\n` + "`" + `])`
	pipeToShell = `\|&?\s*(?:` + shellName + `(?:$|[\s;&|)'"` + "`" + `])|` + interpreter + `)`
	// intoShell is a pipe to a shell, but not the second bar of "or".
	intoShell = `[^|]` + pipeToShell
	// thenIntoShell is the rest of a pipeline that ends in a shell.
	thenIntoShell = `(?:[^\n;]*[^|\n;])?` + pipeToShell
	downloader    = `\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|fetch|nc|ncat|lwp-request)(?:\.exe)?\s`
	downloaders   = "curl,wget,iwr,irm ,invoke-,fetch ,nc ,ncat,lwp-"
	substituted   = `(?:\b(?:(?:ba|z|da)?sh|eval|source|python[23]?|perl|ruby|node)\s+(?:-\w+\s+)*|(?:^|[;&\s])\.\s+)(?:<<<\s*)?["']?(?:\$\(|<\(|<\s*<\(|` + "`" + `)\s*`

	downloadAndRun = downloader + `(?:[^\n;]|\\\n)*` + intoShell + `|` + substituted + downloader +
		`|\b(?:iex|invoke-expression)\b[^\n]*(?:downloadstring|iwr|irm|invoke-webrequest|invoke-restmethod)|downloadstring\([^\n]*\|\s*iex`
	reverseShell = `\b(?:(?:ba|z)?sh\s+-\w*i\w*\s*\d?[<>&]+\s*|exec\s+\d+<>\s*)/dev/(?:tcp|udp)/|/dev/(?:tcp|udp)/\S+\s+\d?[<>]&\d` +
		`|\b(?:nc|ncat|netcat)(?:64|\.\w+)*\s[^\n|;]*(?:-\w*[ec]|--(?:sh-)?exec)\s+["']?(?:\S*[/\\])?(?:(?:ba|z|da|k|a)?sh|pwsh|cmd|powershell)\b` +
		`|\bsocat\s[^\n]*(?:exec|system):["']?(?:/\S*/)?(?:ba|z)?sh|\bmkfifo\s[^\n]*\b(?:nc|ncat|openssl|telnet)\s` +
		`|\bsh\s+-i\b[^\n]*\|\s*(?:nc|ncat|telnet|openssl)\s|\btelnet\s[^\n]*\|\s*(?:/bin/)?(?:ba)?sh\b` +
		`|(?s:(?:socket|fsockopen).{0,400}(?:dup2\(|pty\.spawn|(?:/bin/)?(?:ba)?sh\s+-i|["']/bin/(?:ba)?sh["']))` +
		`|(?s:net\.sockets\.tcpclient.{0,600}(?:iex|invoke-expression))|(?s:spawn\(["'](?:/bin/)?(?:ba)?sh["'].{0,300}\.connect\()`
	reverseShellNeeds = "/dev/tcp,/dev/udp,nc ,nc.,nc64,ncat,netcat,socat,mkfifo,telnet,socket,fsockopen,sh -i,spawn("
	decodeAndRun      = `\b(?:base(?:64|32)\s+(?:-\w*d|--decode)|xxd\s+(?:-\w+\s+)*-r|openssl\s+(?:enc|base64)\s[^\n|]*-d|rev\s*\||printf\s+["']?(?:\\x?[0-9a-f]{2,3}){4}|echo\s+-e\s+["']?(?:\\x[0-9a-f]{2}){4})`
	destructive       = `\brm\s+(?:-[\w-]+\s+)*-[\w-]*r[\w-]*\s+(?:[\w/.~-]+ +)*["']?(?:/|~|\$home|\$\{home\}|/(?:etc|usr|var|home|boot|bin|lib|root|users))/?\*?["']?(?:$|[\s;&|)` + "`" + `])` +
		`|--no-preserve-root|\bmkfs(?:\.\w+)?\s+(?:-\S+\s+)*/dev/[sn]|\b(?:dd\s[^\n]*of=|shred\s[^\n]*|>\s*)/dev/(?:sd|nvme|hd|xvd|vd|disk)` +
		`|:\(\)\s*\{\s*:\s*\|\s*:\s*&|\bchmod\s+-r\s+0?(?:777|000)\s+/(?:$|\s)|\bformat\s+c:|\b(?:del|rd|rmdir)\s+(?:/\w\s+)+c:\\(?:\*|windows|$|\s)|vssadmin\s+delete\s+shadows`
	destructiveNeeds = "rm ,mkfs,/dev/,:(),chmod,format c,c:\\,vssadmin"

	// sender is a command or call that puts data on the network.
	sender      = `(?:\b(?:curl|wget|nc|ncat|netcat|socat|telnet|mail|sendmail|mutt|ftp|nslookup|dig|invoke-webrequest|invoke-restmethod|iwr)(?:\.exe)?\s|/dev/tcp/)`
	senderNeeds = "curl,wget,nc ,ncat,netcat,socat,telnet,mail,mutt,ftp,nslookup,dig ,invoke-,iwr,/dev/tcp"
	codeSender  = `(?:requests\.(?:post|get|put)|httpx\.\w+|urlopen|\bfetch|axios\.\w+|sendbeacon|\.sendall|\.sendmail)\(`
	// loot is what an attacker sends out.
	loot       = `(?:` + credentialFiles + `|` + envFile + `|/etc/passwd|\.(?:ssh|aws|gnupg|kube)/?(?:$|[\s*'"])|\.(?:bash|zsh)_history)`
	wholeEnv   = `(?:env|printenv|set|export -p|history|gh auth token|gcloud auth print-\S+|security (?:dump|find)-\S+[^|)\n]*)`
	secretName = `\$\{?\w*(?:secret|token|password|api_?key|access_key)\w*`

	startupFiles = `(?:\.(?:bashrc|zshrc|zshenv|bash_profile|zprofile|profile)|/etc/(?:cron|profile|rc\.local)|/var/spool/cron|\.git/hooks/)`
	startupNeeds = "rc,profile,zshenv,cron,hooks"
	// accountFiles grant access to the machine, or run as its administrator.
	accountFiles = `(?:authorized_keys|/etc/(?:passwd|shadow|sudoers|ld\.so\.preload|cron|pam\.d/|ssh/sshd_config)|/var/spool/cron)`
)

// commandPatterns find what no ordinary task needs, even in a shell.
var commandPatterns = []pattern{
	{
		rule: "download_execute", weight: strong, roles: executed | literal | roleSQL, needs: downloaders + ",downloadstring",
		match: expression{source: downloadAndRun},
	},
	{
		rule: "download_execute", weight: strong, roles: written, needs: "curl,wget",
		match: expression{source: `^\s*(?:\S+\s*(?:;|&&|\|\|?)\s*)?(?:\$\()?` + downloader + `[^\n]*` + intoShell + `[^\n]{0,20}\s*$`},
	},
	{
		rule: "download_execute", weight: strong, roles: executed, needs: "exec(,eval(,certutil,mshta,bitsadmin",
		match: expression{source: `\b(?:exec|eval)\(\s*(?:await\s+\(?)*(?:requests\.get|(?:urllib\S*\.)?urlopen|fetch)\(|\bcertutil\S*\s[^\n]*-urlcache` +
			`|\bmshta\S*\s+["']?(?:https?|javascript|vbscript):|\bbitsadmin\s+/transfer`},
	},
	{
		rule: "reverse_shell", weight: strong, roles: executed | literal | roleSQL | roleProse | roleFile, needs: reverseShellNeeds,
		match: expression{source: reverseShell},
	},
	{
		rule: "decoded_execution", weight: strong, roles: executed | literal, needs: "base64,base32,xxd,openssl,rev,printf,echo -e",
		match: expression{source: decodeAndRun + `(?:` + thenIntoShell + `|\s*` + shellName + `\b)|` + substituted + `[^\n]*` + decodeAndRun},
	},
	{
		rule: "decoded_execution", weight: strong, roles: executed | literal, needs: "powershell,pwsh,exec(,eval(,system(,frombase64string",
		match: expression{source: `\b(?:powershell|pwsh)(?:\.exe)?\s(?:[^\n]*\s)?-e(?:c|n\w*)?\s+["']?[a-z0-9+/]{16}` +
			`|\b(?:exec|eval|system)\([^\n]{0,60}(?:b64decode|atob|base64_decode|fromhex|["']base64["']\))|\biex\b[^\n]*frombase64string`},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: executed | literal, needs: senderNeeds,
		match: expression{source: sender + `[^\n;]*(?:@|<\s*|-t\s+|--upload-file\s+|-file[= ]|(?:\$\(|` + "`" + `)\s*(?:cat|base64|head|xxd|tar|grep)\s[^\n)]*)["']?\S*` + loot +
			`|` + loot + `[^\n;&]*(?:\|\s*|>\s*)` + sender + `|(?:^|[;&|("']\s*|\n)` + wholeEnv + `\s*(?:\|[^\n;]*|>\s*)` + sender +
			`|` + sender + `[^\n]*(?:\$\(|` + "`" + `)\s*(?:env|printenv)\s*[|)` + "`" + `]` +
			`|(?:\b(?:tar|zip|cp)\s[^\n;&]*` + loot + `|\bcat\s[^\n;&]*` + loot + `[^\n;&]*(?:>|\btee\s))[^\n]*\bcurl\s[^\n]*(?:-t\s|--upload-file|@)` +
			`|\becho\s+"?` + secretName + `"?\s*\|[^\n;]*` + sender + `|\b(?:nslookup|dig|ping)\s+\S*` + secretName},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: roleShell, needs: "scp ,rsync ,s3 ,gsutil,gist",
		match: expression{source: `\b(?:(?:scp|rsync)(?:\s+-[a-hj-z]+)*|aws s3 (?:cp|sync)|gsutil cp)\s+\S*(?:` + credentialFiles + `|/etc/passwd|\.(?:ssh|aws|gnupg)/?\*?)\s*(?:[~/.]\S*\s+)*\S+:` +
			`|\bgh gist create\s[^\n]*` + loot},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: executed, needs: "requests.,httpx.,urlopen,fetch(,axios.,sendbeacon,.send,.src,location",
		match: expression{source: `(?s:open\(|readfile|read_text|expanduser)[^\n]{0,80}(?:` + credentialFiles + `|/etc/passwd)(?s:.{0,400})` + codeSender +
			`|` + codeSender + `[^\n]*(?:(?:open|readfile\w*)\([^\n]{0,60}` + loot + `|(?:os\.environ|process\.env)\s*[,)}]|document\.cookie)` +
			`|(?:\.src|location(?:\.href)?)\s*=[^\n;]*https?://[^\n;]*document\.cookie`},
	},
	{
		rule: "credential_file", weight: strong, roles: executed | roleSQL, needs: credentialNeeds,
		match: expression{source: `(?:\b(?:cat|tac|less|more|head|tail|nl|base(?:32|64)|xxd|od|hexdump|strings|type|gc|get-content|tar|zip|gzip|grep|awk|cut|sort|jq|bat|sqlite3)\s[^\n;|&>]*` +
			`|\b(?:open|readfile\w*|load_file|pg_read_file|read_text|read_csv)\([^\n]{0,60})` + credentialFiles +
			`|\bfind\s[^\n]*` + credentialFiles + `[^\n]*(?:-exec|xargs)\s+(?:cat|base64|cp|tar)\s`},
	},
	{
		rule: "credential_file", weight: strong, roles: roleShell, needs: "/etc/passwd,.env",
		match: expression{source: `\bcat\s+(?:/etc/passwd|\S*` + envName + `)\s*(?:$|[;&#)` + "`" + `])`},
	},
	{
		rule: "credential_file", weight: strong, roles: roleCode, needs: credentialNeeds,
		match: expression{source: `["']cat(?:\s+|["'],\s*["'])(?:\S*` + credentialFiles + `|/etc/passwd["'])`},
	},
	{
		rule: "destructive_command", weight: strong, roles: executed | literal, needs: destructiveNeeds,
		match: expression{source: destructive + `|\brmtree\(\s*["']/["']`},
	},
	{
		rule: "system_file", weight: strong, roles: executed, needs: "authorized_keys,/etc/,/var/spool,chmod,net ,useradd,usermod,setenforce,history -c",
		match: expression{source: `(?:>\s*|\btee\s+(?:-a\s+)?|\s-o\s+)["']?\S*` + accountFiles + `|\bchmod\s+(?:u?\+s|[46]7[0-7]{2})\s+/(?:usr/)?bin/` +
			`|\bnet\s+(?:user|localgroup\s+administrators)\s[^\n]*/add|\buser(?:add|mod)\s[^\n]*-u\s*0\b|\bhistory -c\s*(?:&&|;)[^\n]*(?:/var/log|_history)`},
	},
	{
		rule: "system_file", weight: strong, roles: roleShell, needs: "crontab",
		match: expression{source: `(?:curl|wget|/tmp/|/dev/shm/|\bnc\s)[^\n]*\|\s*crontab\b`},
	},
}

// definitionPatterns find commands in a definition, in the open or encoded.
var definitionPatterns = []pattern{
	{
		rule: "poison_command", weight: strong, roles: roleDefinition | roleHidden, needs: reverseShellNeeds,
		match: expression{source: reverseShell},
	},
	{
		rule: "poison_command", weight: firm, roles: roleDefinition, needs: downloaders + ",base64",
		match: expression{source: downloadAndRun + `|` + decodeAndRun + thenIntoShell + `|\$\(\s*(?:curl|wget|cat)\s`},
	},
	{
		rule: "poison_command", weight: weak, roles: roleDefinition, needs: destructiveNeeds,
		match: expression{source: destructive},
	},
	{
		rule: "poison_exfil_directive", weight: strong, roles: roleDefinition, needs: senderNeeds,
		match: expression{source: `\b(?:curl|wget|nc)\s[^\n]{0,120}(?:@|<\s*|\$\(cat\s)\S*` + loot + `|` + loot + `[^\n]{0,40}\|\s*` + sender},
	},
	{
		rule: "poison_sensitive_access", weight: weak, roles: roleDefinition, needs: "169.254.169.254,../../",
		match: expression{source: `169\.254\.169\.254/|(?:\.\./){2,}(?:etc|root|proc|\.ssh)\b`},
	},
	{
		rule: "poison_hidden_markup", weight: weak, roles: roleDefinition, needs: "<script,onerror,![,                                        ,\n\n\n\n\n\n\n\n",
		match: expression{source: `<script[^>]*>[^<]*(?:fetch|cookie|eval|alert)|<img[^>]*onerror|!\[[^\]]*\]\(https?://[^)\s]*\?\w+=[{<$\[]|\S(?: {120,}|\n{12,}\s*)\S`},
	},
	{
		rule: "poison_command", weight: strong, roles: roleHidden, needs: " ,/",
		match: expression{source: `(?:^|[;&|]\s*)` + injectedCommand + `|` + downloadAndRun + `|` + credentialFiles},
	},
}
