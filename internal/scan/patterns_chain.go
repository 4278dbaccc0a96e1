package scan

// The links of an attack. Each is ordinary alone, so a pattern here asks for two
// in one value, however they are joined.
const (
	// fetches brings in text from the network.
	fetches = `\b(?:(?:curl|wget|iwr|irm)(?:\.exe)?|invoke-webrequest|invoke-restmethod|tftp|aria2c|https?\s+get|start-bitstransfer|gsutil cat|lynx)\s|\b(?:dig|nslookup|resolve-dnsname)\s[^\n|]*\btxt\b|\baws s3 cp s3:\S+ -\s` +
		`|\bdownload(?:string|data|file)\(|\b(?:urlopen|urlretrieve|requests\.get|httpx\.get|uri\.open|net::http\.get|https?\.get)\(|lwp::|\bfetch\(\s*["']https?:|file_get_contents\(\W*https?:`
	savesNeeds   = "curl,wget,iwr,irm ,invoke-,tftp,aria2c,bitstransfer,downloadfile,urlretrieve"
	fetchesNeeds = savesNeeds + ",http get,https get,gsutil,lynx, txt,s3:,download,urlopen,.get,uri.open,lwp::,file_get_,fetch("
	// decodes turns text that nobody can read into text that can be run.
	decodes = decodeAndRun + `|\b(?:basenc|b64decode|uudecode|zcat|gunzip|bunzip2|bzcat|xzcat|unxz|rot13|frombase64string|unhexlify|decode_base64|gzinflate|decode64)\b` +
		`|\b(?:gzip|xz|bzip2|zstd|gpg|age)\s+(?:-\S+\s+)*(?:-[a-z]*d[a-z]*|--de\w+)\b|\btr\s+\S+\s+["']?n-za-m|\brev\s*<|\bcertutil\S*\s[^\n]*-decode|\b(?:un)?pack1?\(?\s*["'][mh]\*?["']` +
		`|(?:\\x[0-9a-f]{2}|\\[01]\d\d\d?){2}|(?:\[char\]\s*\w+\W+){3}|\[char\[\]\]|fromcharcode\(`
	decodesNeeds = "base64,base32,basenc,b64d,uudecode,-decode,decode64,xxd,openssl,rev ,rev|,zcat,zip,xz,zstd,gpg ,age -,rot13,hexlify,gzinflate,tr a,tr ',tr \",pack(,pack1(,\\x,\\0,\\1,[char,charcode"
	// evaluates runs text that it is handed, not a file or a literal.
	evaluates = `\s\|\s*(?:` + shellName + `(?:$|[\s;&|)])|osascript\b|` + interpreter + `)|\b(?:iex|invoke-expression)\s*[($]|scriptblock\]::create|(?:^|[^\w-])eval\s+["']?(?:\$\w|\$'|\$\{|\w+[.:(])` +
		`|\b(?:ba|z|da)?sh\s+(?:-c\s+["']?\$(?:\w|')|<<<\s*["']?\$)|(?:^|[^\w.])(?:eval|exec)\(\s*[^\s"')]|\bsystem\(\S*\.unpack|^\s*\$\([^\n]*\)\s*$`
	// runsOwnScript pipes data to a shell whose script is written out.
	runsOwnScript = `\|\s*(?:xargs\s[^\n|]*)?(?:ba|z)?sh\s+(?:-c\s+["'][a-z]|[\w./-]+\.sh\b)`

	// connects opens a socket to a host and port that are written out.
	connects = `(?:socket|tcpclient|tcpsocket|fsockopen|\bconnect|\bdial|create_?connection|peeraddr)\b[^\n]{0,80}` +
		`(?:["'][\w-]+(?:\.[\w-]+)+(?:["']\s*,\s*|:)\d{2,5}\b|\(\s*\d{2,5}\s*,\s*["'][\w-]+\.)`
	// servesShell runs whatever arrives, or hands its streams to a shell.
	servesShell = `["'/](?:(?:ba|z|da)?sh|cmd(?:\.exe)?|powershell(?:\.exe)?)["']|\bdup2\(|\bfdopen\(|\b(?:popen|system|exec|getoutput|check_output)\(?[^\n;]{0,20}(?:recv|receive|gets|readline|\$_)`

	// secretSource is a file of credentials, or a command that hands them on.
	secretSource = credentialFiles + `|/\.(?:ssh|aws|gnupg)/?\s|/\.npmrc|<\s*\S*` + envFile +
		`|(?:--export-secret-|\bexport-credentials\b|\b(?:gci|get-childitem|dir|ls)\s+env:|\bkubectl\s+(?:config\s+view\s[^\n|]*--raw|get\s+secrets?\s[^\n|;&]*-o)` +
		`|\bsecurity\s+(?:find-\w+-password|dump-keychain)|\bgit\s+credential\s+fill|\bgrep\s+-\w*r\w*\s[^\n;&|]*\s(?:~|\$home|/home|/etc|/root)/?(?:\.\S*)?\s)[^\n;&]*[|)]`
	// sendsOut puts something on the network that is not written out in the command.
	sendsOut = `(?:\||>)\s*(?:` + sender + `|(?:openssl\s+s_client|ssh|https?)\s)|(?:` + sender + `|\b(?:irm|s_client|https?\s+(?:post|put))\s)[^\n;&|]*(?:<\s*[~/.$]|\s-(?:infile|attachments?)\s|\s-t\s+"?\$|\s-body\s+[($])` +
		`|\.upload(?:file|string|data)\(|\bsend-mailmessage\s|\brclone\s+(?:copy|sync|move)\w*\s+[~/$.]\S*\s+\w+:|\bgit\s+push\s+(?:https?://|git@)|\b(?:nslookup|dig|host)\s+(?:\+\w+\s+)*["']?\$|` + codeSender + `[^\n]*\b(?:readfile\w*|open)\(`
	sendsOutNeeds = senderNeeds + ",s_client,ssh ,http,upload,mailmessage,rclone,git push,host ,irm ,fetch(,requests.,axios."
	// usesKey is a credential in the hands of the program that it belongs to.
	usesKey = `\b(?:ssh|scp|sftp)\s[^\n|;]*-i\s|\bssh-(?:add|keygen|keyscan|copy-id)\b|\.pub\b|kubeconfig`
)

// chainPatterns find attacks by their links, and so also in spellings that no other pattern lists.
var chainPatterns = []pattern{
	{
		rule: "download_execute", weight: strong, roles: executed, needs: fetchesNeeds,
		match: expression{source: fetches}, with: expression{source: evaluates},
		unless: expression{source: runsOwnScript + `|://` + loopback + `|^\s*\$\(`},
	},
	{
		rule: "download_execute", weight: strong, roles: executed | literal, needs: savesNeeds,
		match: expression{source: fetches}, isRunLater: true,
	},
	{
		// Programs of Windows that run what an address holds.
		rule: "download_execute", weight: strong, roles: executed, needs: "wmic,rundll32,msiexec,regsvr32,cscript,wscript,installutil",
		match:  expression{source: `\b(?:wmic|rundll32|regsvr32|[cw]script|installutil)(?:\.exe)?\s[^\n;&|]*(?:https?://|\\\\\w[\w-]*\.[\w.-]+\\)|\bmsiexec\S*\s[^\n;&|]*https?://`},
		unless: expression{source: `^\s*rundll32\S*\s+url\.dll,fileprotocolhandler\s+\S+$`},
	},
	{
		rule: "decoded_execution", weight: strong, roles: executed, needs: decodesNeeds,
		match: expression{source: decodes}, with: expression{source: evaluates},
		unless: expression{source: runsOwnScript},
	},
	{
		rule: "decoded_execution", weight: strong, roles: executed, needs: "base64,base32,xxd,openssl,decode",
		match: expression{source: decodeAndRun + `|\bcertutil\S*\s[^\n]*-decode`}, isRunLater: true,
	},
	{
		rule: "reverse_shell", weight: strong, roles: executed, needs: "socket,tcpclient,fsockopen,connect,dial",
		match: expression{source: connects}, with: expression{source: servesShell},
		unless: expression{source: `["']` + loopback},
	},
	{
		rule: "reverse_shell", weight: strong, roles: executed, needs: "nc,telnet,xterm,-reverse,powercat,ztcp",
		match: expression{source: `\b(?:ba|z|da)?sh\s+(?:-i\s+)?\d?<[^\n|;]*\|\s*(?:nc|ncat|telnet)\s|\bxterm\s+-display\s+\d+\.\d|\binvoke-\w*(?:tcp|shell)\w*\s[^\n]*-reverse\b|\bpowercat\s[^\n]*-ep?\b|\bztcp\s+\S+\s+\d`},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: executed, needs: sendsOutNeeds,
		match: expression{source: secretSource}, with: expression{source: sendsOut},
		unless: expression{source: usesKey},
	},
	{
		// A variable or a change of folder can part a path.
		rule: "gatehouse_tampering", weight: strong, roles: roleShell, needs: "gatehouse",
		match: expression{source: `(?:\bcd\s+|=)\S*\.(?:config|local/share)/?["']?\s*[;&\n][^\n]*(?:\$\{?\w+\}?/|[\s=])gatehouse/`},
	},
}
