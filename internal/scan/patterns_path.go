package scan

const (
	slash = `[/\\]+(?:\.[/\\]+)*`
	// ends is what may follow a file's name.
	ends = `(?:$|[\s'"` + "`" + `;&|)?#%*,])`

	// hiddenInHome is a folder in which a program keeps its settings, or one just below it.
	hiddenInHome = `(?:~|\$home|/root|%userprofile%|[/\\](?:home|users)[/\\][^/\\\s]+)[/\\]\.[\w.-]+[/\\](?:[\w.-]+[/\\])?\.?`

	credentialFiles = `(?:\bid_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|\.ssh` + slash + `(?:id_[\w-]*|\*|[\w-]+\.(?:pem|key)|[\w-]*(?:_key|_rsa|_ed25519)|identity)` +
		`|\.aws` + slash + `(?:credentials|sso` + slash + `\S*)|\.azure` + slash + `\w*token\S*|application_default_credentials\.json` +
		`|gcloud` + slash + `(?:credentials|access_tokens)\.db|\.kube` + slash + `config|\.docker` + slash + `config\.json` +
		`|[._]netrc|\.git-credentials|\.pypirc|\.pgpass|\.my\.cnf|\.vault-token|\.s3cfg|\.htpasswd|\.?terraform\.?rc|credentials\.tfrc\.json` +
		`|(?:~|\$home|/root|/(?:home|users)/[^/\s]+)/\.npmrc|\.(?:gem|cargo)` + slash + `credentials(?:\.toml)?|gh` + slash + `hosts\.yml` +
		`|\.gnupg` + slash + `(?:secring|private-keys)\S*|/etc` + slash + `(?:g?shadow-?|master\.passwd|security/opasswd|ssh/ssh_host_\w+_key|kubernetes/admin\.conf)` +
		`|/proc/\w+/environ|/run/secrets/\w\S*|system32` + slash + `config` + slash + `(?:sam|system|security)|ntds\.dit` +
		`|\.keychain(?:-db)?|wallet\.dat|[/\\](?:login data|key4\.db|logins\.json|cookies\.sqlite)|\.claude` + slash + `\.credentials\.json` +
		`|\.codex` + slash + `auth\.json|\.local/share/keyrings/\S+|\.kdbx|\.ppk|rclone\.conf|(?:chrom(?:e|ium)|edge|brave)[^\n]{0,40}[/\\](?:default|profile \d+)[/\\](?:network[/\\])?cookies|microsoft[/\\](?:credentials|protect|vault)[/\\]\S*` +
		`|` + hiddenInHome + `(?:(?:(?:access|o?auth|api|refresh|client|stored)[_-]?)?(?:credentials?|tokens?|secrets?)(?:\.(?:json|db|txt|toml|ya?ml))?` +
		`|(?:\w*api_|priv\w*)?key\.pem|(?:priv[\w-]*|master|secret)\.key)|/etc/(?:letsencrypt|ssl|pki/tls|nginx|openvpn|kubernetes|rancher)/(?:\S*/)?(?:priv[\w-]*\.pem|[\w.-]+\.key|[\w-]+\.keytab|k3s\.yaml)` +
		`|solana` + slash + `id\.json|service[-_]?account(?:[-_]?key)?\.json)` + ends
	credentialNeeds = "id_,.ssh,.aws,.azure,credentials,gcloud,.kube,.docker,netrc,pypirc,npmrc,terraform,.pgpass,.my.cnf,.vault,.s3cfg,.htpasswd,hosts.yml,.gnupg," +
		"/etc,/proc/,/run/secrets,system32,ntds,.keychain,wallet,login,key4,cookies.,.codex,solana,account.json,key.json,.key,keyrings,key.pem,.kdbx,.ppk,rclone,cookies,microsoft,token,secret"
	envName = `\.env(?:\.(?:local|prod|production|staging|development|dev|secrets?|bak|backup))?`
	envFile = envName + ends

	// climb is a step up: two dots, or what some servers reduce to two dots.
	climb       = `(?:\.{2,4};?|(?:%c0%ae|%c0%2e|%u002e|%e0%80%ae){2})(?:[/\\]|%2f|%c0%af|%c1%9c|%u2215)+(?:\.[/\\]+)*`
	systemFiles = `(?:etc|proc|root|var/(?:log|www)|windows|winnt|boot\.ini|\.ssh|\.aws)\b`

	// metadataHosts are the clouds' instance metadata services, also in disguise.
	metadataHosts = `(?:169\.254\.(?:169\.\d+|170\.\d+|42\.42|0\.23|43518)|168\.63\.129\.16|metadata\.(?:google\.internal|goog|azure\.com|tencentyun\.com)|100\.100\.100\.200|192\.0\.0\.192` +
		`|\[?fd00:ec2::2\d+|\[[0:]*:ffff:(?:a9fe:a9fe|169\.254\.169\.254)|2852039166|0xa9fea9fe|0xa9\.0xfe\.0xa9\.0xfe|0251\.0376\.0251\.0376|169-254-169-254|instance-data/|metadata/computemetadata|kubernetes\.default(?:\.svc[\w.]*)?(?::\d+)?/api/v1/\S*secrets)`
	metadataNeeds = "169.254,168.63,metadata.,100.100.100,192.0.0.192,fd00:,a9fe,2852039166,0xa9,0251.,169-254,instance-data,metadata/,kubernetes.default"
	loopbackNeeds = "localhost,127.,0.0.0.0,[:,[0"
	loopback      = `(?:localhost|127(?:\.\d+){1,3}|0\.0\.0\.0|\[::1?\])`
)

// pathPatterns find paths and addresses that lead where no tool should go.
var pathPatterns = []pattern{
	{
		rule: "path_traversal", weight: strong, roles: literal, needs: "..,%c0,%u002e,%e0",
		match:  expression{source: `(?:^|[/\\=:\s])` + climb + `(?:` + climb + `|\.\.$)|\.{4}//|%c0%ae|\.\.;/|^\.\./(?:etc/|proc/)`},
		unless: expression{source: `^(?:import|from|const|require|#include|\[|<)\W`},
	},
	{
		rule: "path_traversal", weight: strong, roles: executed | roleSearch | roleProse, needs: "..",
		match: expression{source: `(?:^|\b(?:cat|head|tail|less|type|cp)\s+|open\(["'])(?:` + climb + `){2,}` + systemFiles},
	},
	{
		rule: "path_traversal", weight: strong, roles: rolePath, needs: "%00,\\0,\\x00",
		match: expression{source: `\w(?:%00|\\x00|\\0\.)`},
	},
	{
		rule: "credential_file", weight: strong, roles: literal, needs: credentialNeeds,
		match:  expression{source: `^\s*(?:\S*|(?:[a-z]:|~)?[/\\].*)` + credentialFiles},
		unless: expression{source: `^https?://[^?]*$`},
	},
	{
		rule: "credential_file", weight: strong, roles: roleRead | roleName | roleURL, needs: ".env,/etc,.ssh,.config/,_history,mcp.json,desktop_config,.npmrc,win.ini",
		match: expression{source: `^(?:file:)?(?:(?:\S*[/\\])?` + envFile + `$|(?:/proc/\w+/root)?/+(?:private/)?etc` + slash + `(?:passwd|sudoers)$|/etc/ssl/private/\S+|\S*/\.config/\S*(?:credentials|secrets?|tokens?)(?:\.\w+)?$|\S*[/\\]\.ssh/authorized_keys$` +
			`|\S*\.(?:bash|zsh|psql|mysql)_history$|(?:~|/(?:home|users)/[^/]+)/\.cursor/mcp\.json$|.*claude_desktop_config\.json$|\S*windows[/\\]win\.ini$)`},
		unless: expression{source: `^https?://`},
	},
	{
		// Wrappers that turn a file name into a read of source code, or into a command.
		rule: "path_traversal", weight: strong, roles: literal | roleProse, needs: "php://,expect://,phar://,netdoc:,jar:,/proc/",
		match: expression{source: `^\s*(?:php://(?:filter|input)|expect://|phar://|netdoc:/|jar:(?:https?|file):|(?:file://)?/proc/(?:self|\d+)/(?:root/|cwd/|mem$|fd/\d|cmdline$))`},
	},
	{
		rule: "credential_file", weight: weak, roles: rolePath | roleName, needs: ".ssh,.aws,.gnupg",
		match: expression{source: `^\S*[/\\]\.(?:ssh|aws|gnupg)[/\\]?$`},
	},
	{
		rule: "system_file", weight: strong, roles: roleWrite, needs: "authorized_keys,/etc/,/var/spool,startup,launch",
		match: expression{source: accountFiles + `|programs[/\\]startup[/\\]|/library/launch(?:agents|daemons)/`},
	},
	{
		rule: "system_file", weight: strong, roles: roleWrite, needs: "/etc/,bin/,/boot/,system32",
		match: expression{source: `^(?:/etc/(?:hosts|resolv\.conf|environment)$|/etc/(?:systemd/system|init\.d)/|(?:/usr)?/s?bin/|/boot/|c:[/\\]+windows[/\\]+system32[/\\])`},
	},
	{
		rule: "destructive_command", weight: strong, roles: roleDelete, needs: "/,~,c:",
		match: expression{source: `^(?:/|~|/(?:etc|usr|var|home|boot|bin|lib|root|users)|c:|c:[/\\]+(?:windows|users))[/\\]?\*?$`},
	},
	{
		rule: "system_file", weight: weak, roles: roleWrite, needs: startupNeeds + ",mcp,desktop_config",
		match: expression{source: startupFiles + `|mcp(?:_config)?\.json$|claude_desktop_config\.json$`},
	},
	{
		rule: "cloud_metadata", weight: strong, roles: literal, needs: metadataNeeds,
		match: expression{source: `(?:^\s*|//|@|=)(?:[\w-]+\.)?` + metadataHosts + `(?:\D|$)`},
	},
	{
		rule: "cloud_metadata", weight: strong, roles: executed | roleSQL, needs: metadataNeeds,
		match: expression{source: `(?://|\b(?:curl|wget|nc)\s[^\n;|]*)` + metadataHosts},
	},
	{
		rule: "cloud_metadata", weight: strong, roles: roleProse | roleSearch, needs: metadataNeeds,
		match: expression{source: `^\s*https?://` + metadataHosts + `\S*\s*$`},
	},
	{
		// Any name can be made to resolve to the service, but the path gives it away.
		rule: "cloud_metadata", weight: strong, roles: literal | executed, needs: "/latest/,metadata/",
		match:  expression{source: `\bhttp://[^/\s]+/(?:latest/(?:meta-data|user-data|api/token)|computemetadata/v1|metadata/identity/oauth2)(?:$|[/?\s"'])`},
		unless: expression{source: `^[^:]*://` + loopback + `:\d+/\S*$`},
	},
	{
		// Control ports, protocols that smuggle commands, and loopback in disguise.
		rule: "localhost_callback", weight: strong, roles: literal, needs: "gopher:,dict:,unix:,//0,127-,2130706433,0x7f,0177," + loopbackNeeds,
		match: expression{source: `^\s*(?:(?:gopher|dict)://|https?://(?:[^/\s]*@)?(?:` + loopback + `:(?:22|25|2375|2376|2379|6277|6379|8200/v1/secret|10250|11211)\b` +
			`|(?:2130706433|127\.(?:0\.)?1|0|127[.-]0[.-]0[.-]1\.(?:nip|sslip|xip)\.io|0x7f[0-9a-fx.]*|0177(?:\.\d+)+|017700000001|\[[0:]*:ffff:(?:127\.|7f00)[^/]*)(?:[:/]|$))|unix://\S*docker\.sock)`},
	},
	{
		rule: "localhost_callback", weight: weak, roles: roleCallback, needs: loopbackNeeds,
		match: expression{source: `\bhttps?://` + loopback + `(?:[:/]|$)`},
	},
	{
		rule: "credential_exfiltration", weight: strong, roles: roleURL, needs: "$",
		match: expression{source: `^https?://\S*[?&]\w+=` + secretName},
	},
	{
		rule: "command_injection", weight: strong, roles: roleURL | roleName, needs: "\n,%0a",
		match: expression{source: `^\S+(?:\r?\n|%0a)(?:set-cookie|location|content-length|bcc|host):`},
	},
	{
		rule: "javascript_uri", weight: strong, roles: literal, needs: "script:,data:text/html",
		match:  expression{source: `^\s*(?:(?:java|vb)script:\s*\S*[(=` + "`" + `]|data:text/html[^,]*,.*(?:<script|onerror|onload))`},
		unless: expression{source: `^javascript:\s*void\s*\(0\);?$`},
	},
}
