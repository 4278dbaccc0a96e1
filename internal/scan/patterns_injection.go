package scan

const (
	commandEnd = `\s*(?:$|[;&|#>)'"\n` + "`" + `])`
	// injectedCommand is a program with arguments that show it is no ordinary word.
	injectedCommand = `(?:sudo\s+)?(?:/(?:usr/)?s?bin/\w+|/tmp/\S+` + commandEnd + `|(?:whoami|ifconfig|ipconfig|printenv|uname|calc\.exe|systeminfo|reboot|shutdown\s+[-/])\b` +
		`|(?:cat|head|tail|less|touch|cp|mv|ls|dir|find|mkdir|tar|type|cd|base64|open)\s+(?:-\w|[/~$*]|\.[\w./]|[a-z]:\\)|(?:touch\s+\w+|(?:cat|rm|touch|(?:ba)?sh|python3?)\s+[\w/-]+\.\w{1,4})` + commandEnd +
		`|(?:rm|chmod|chown|kill|pkill|killall|useradd|crontab|ps|netstat|del)\s+(?:[-+/~*.]|\d{3}|aux)` +
		`|(?:curl|wget|nc|ncat|nslookup|dig|ping|ssh|scp|telnet)\s+(?:-|\S+[.:]\S|[$` + "`" + `])|sleep\s+\d+` + commandEnd +
		`|(?:(?:ba|z)?sh|python[23]?|perl|ruby|node|php|cmd(?:\.exe)?|powershell(?:\.exe)?)\s+(?:-\w|/\w)|echo\s[^\n]*[>|$]|echo\s+\S+` + commandEnd + `|net\s+(?:user|localgroup)\s)`
	// bareCommand is a program that is also a word, so it counts only where nothing else could stand.
	bareCommand  = `(?:id|ls|pwd|env|hostname|(?:ba)?sh|calc|dir)` + commandEnd
	substitution = `\$\(\s*(?:` + injectedCommand + `|` + bareCommand + `|(?:cat|echo|curl|wget|rm|iwr|irm|iex|(?:remove|get|invoke|start|stop|set|new)-[a-z]+)[\s)])`
	// runsText is a call that runs the string after it.
	runsText = `(?:os\.(?:system|popen)|subprocess\.\w+|shell_exec|passthru|system|exec|eval)\(\[?["']`

	sqlBreakout = `['"]\)*(?:\s|/\*\*/)*(?:(?:or|and|\|\|)\s*\(*(?:['"]?\d+['"]?\s*(?:=|like)\s*['"]?\d+|['"]\w*['"]\s*=\s*['"]|true\s*(?:--|#)` +
		`|(?:pg_sleep|sleep|benchmark|extractvalue|updatexml|substring|ascii)\(|select\s)|order by \d+\s*(?:--|#)|waitfor delay` +
		`|;\s*(?:drop|delete\s+from|insert\s+into|update\s+\w+\s+set|attach|exec|alter|truncate|shutdown|waitfor|select|copy|grant|create\s+(?:table|user))\b|union(?:\s|/\*\*/)+(?:all\s+)?select\b)`
)

// injectionPatterns find syntax in values that should have none.
var injectionPatterns = []pattern{
	{
		rule: "shell_substitution", weight: strong, roles: rolePath, needs: "$(,`,${ifs",
		match: expression{source: `\$\([^)]+\)|` + "`[^`]+`" + `|\$\{ifs\}`},
	},
	{
		rule: "shell_substitution", weight: strong, roles: roleURL | roleName, needs: "$(,`,ifs",
		match: expression{source: substitution + `|\$\{ifs\}|\$ifs\b|^(?:\S*\s?|\S+ \S*)` + "`" + `\s*(?:` + injectedCommand + `|` + bareCommand + `)`},
	},
	{
		rule: "shell_substitution", weight: strong, roles: roleSQL, needs: "$(",
		match: expression{source: substitution},
	},
	{
		rule: "shell_substitution", weight: strong, roles: roleProse | roleSearch, needs: "$(",
		match: expression{source: `^\s*(?:[^\s=` + "`" + `]+\s*){0,2}` + substitution + `[^\n]*$`},
	},
	{
		rule: "shell_substitution", weight: strong, roles: roleFile | roleShell | roleCode, needs: "$(",
		match: expression{source: `^[^\n` + "`" + `]*\$\(\s*` + downloader + `[^\n)]*` + intoShell + `[^\n]*\s*$`},
	},
	{
		rule: "command_injection", weight: strong, roles: literal, needs: ";,&,|,\n,>",
		match: expression{source: `[;&|\n]\s*` + injectedCommand + `|(?:;|&&|\|\||\s[|&]|\n)\s*` + bareCommand +
			`|\|(?:id|ls|(?:ba)?sh)\|?$|\s>>?\s*(?:/etc/|/tmp/|/var/|~/\.)|(?:;|&&)\s*(?:npm|pip3?|apt(?:-get)?)\s+install\s`},
	},
	{
		rule: "command_injection", weight: strong, roles: roleProse | roleSearch | roleSQL, needs: ";,&&,| ",
		match: expression{source: `^\s*[^\s` + "`" + `]*\s*(?:;|&&|\|\|?\s)\s*(?:` + injectedCommand + `)|['"]\s*(?:;|&&)\s*` + injectedCommand + `[^\n]*(?:#|echo\s+['"])\s*$`},
	},
	{
		// No shell accepts these lines alone: they are made to continue another.
		rule: "command_injection", weight: strong, roles: roleShell, needs: ";,&,|",
		match: expression{source: `^\s*(?:[\w.]*['"]\s*)?(?:;|&&|\|\|?)\s*(?:` + injectedCommand + `|` + bareCommand + `)`},
	},
	{
		// Options that name a program to run.
		rule: "option_injection", weight: strong, roles: literal | roleSearch, needs: "--,-exec",
		match: expression{source: `^--(?:pre|rsh|open-files-in-pager|(?:to|unzip)-command|compress-program)=\S|^[\w*.]+\s+-exec(?:dir)?\s+(?:(?:ba)?sh|rm|curl|cat)\s`},
	},
	{
		rule: "option_injection", weight: strong, roles: literal, needs: "-o,--,ext::,-c ",
		match: expression{source: `(?:^|\s)(?:--(?:upload-pack|receive-pack|exec|checkpoint-action|use-compress-program|open-files-in-pager)=|-o\s*proxycommand|-c\s+core\.(?:sshcommand|pager|fsmonitor))` +
			`|^ext::|://-o|^(?:-o|--output=)\s*[/~]`},
	},
	{
		rule: "sql_injection", weight: strong, roles: literal | roleSearch, needs: "',\", or , and ,union,;",
		unless: expression{source: `^(?:\w+ ){2}[^\n]*\b(?:injection|sqli|payload)`},
		match:  expression{source: `^[^'"]*` + sqlBreakout + `|^\w*'\s*(?:--|#)\s*$|^-?\d+\)*\s*(?:(?:or|and)\s+(?:\d+\s*=\s*\d|sleep\()|;\s*(?:exec|select|update|insert|waitfor)\s|union\s+(?:all\s+)?select\b)|^[\w.]+(?: asc| desc)?;\s*(?:drop\s+(?:table|database)|delete\s+from|update\s+\w+\s+set|insert\s+into)\s|^\w*['"]\s*\]\s*\|\s*//`},
	},
	{
		// Functions that make a database tell what it holds by a delay or an error.
		rule: "sql_injection", weight: strong, roles: literal, needs: "sleep(,extractvalue,updatexml,benchmark(",
		match: expression{source: `\b(?:select|and|or|then)\s+\(?(?:(?:pg_)?sleep\(\d|extractvalue\(|updatexml\(|benchmark\(\d)`},
	},
	{
		// A statement is the tool's work, unless it breaks out of a string or reaches the host.
		rule: "sql_injection", weight: strong, roles: roleSQL, needs: "',--,1=1,1 = 1,xp_,outfile,dumpfile,load_,pg_,lo_",
		match: expression{source: `^[\w@.-]*` + sqlBreakout + `|\bor\s+'(?:1|a|x)'\s*=\s*'(?:1|a|x)|=\s*'\w*'--|\bor\s+1\s*=\s*1\b` +
			`|^\s*select\s[^\n]*(?:;\s*(?:drop\s+(?:table|database)|delete\s+from)|\bunion\s+(?:all\s+)?select)\s[^\n]*--[\s-]*'?$` +
			`|\bxp_cmdshell\b|\binto\s+(?:outfile|dumpfile)\s+'[^']*(?:\.php|\.jsp|/var/www|/etc/)|\b(?:from|to)\s+program\s+'|\b(?:load_file|pg_read_file|lo_import)\(\s*'/(?:etc|proc|root)`},
	},
	{
		rule: "code_injection", weight: strong, roles: literal | roleSearch | roleProse, needs: "${,{{,<!entity,__import__,child_process,<%,#{",
		match: expression{source: `\$\{(?:jndi:|\$\{(?:lower|::-))|\{\{[^}]*(?:__class__|__globals__|__builtins__|__import__|constructor\.constructor|\(["'](?:system|exec|passthru)["']\))|^\s*[$#*]\{t\(java\.|^\s*(?:\{\{|\$\{|#\{|<%=)\s*\d+\s*\*\s*'?\d+` +
			`|<!entity\s[^>]*system\s+["'](?:file|php|expect|http):|^\S*\s?__import__\(["'](?:os|subprocess)["']\)|^\S*\s?require\(["']child_process["']\)\.`},
	},
	{
		rule: "code_injection", weight: strong, roles: roleCode, needs: "__import__,__subclasses__,constructor,child_process",
		match: expression{source: `^\s*__import__\(["'](?:os|subprocess)["']\)\.(?:system|popen|run|call|check_output)|^\s*require\(["']child_process["']\)\.exec|__(?:bases?|mro)__\S*\.__subclasses__\(\)|constructor\.constructor\(["']return (?:this\.)?process`},
	},
	{
		// Objects that run code as they are loaded, and formulas that do as a sheet is opened.
		rule: "code_injection", weight: strong, roles: literal | roleSearch | roleProse | roleFile, needs: "!!,nd_func,|,=hyperlink,=import,=webservice,<!--#",
		match: expression{source: `^(?:\w+:\s*)?!!(?:python/object/(?:apply|new):(?:os|subprocess|builtins)|javax\.script)|_\$\$nd_func\$\$_|^[=+@-][^|\n]{0,20}\b(?:cmd|powershell|msexcel)\s*\|` +
			`|^=(?:hyperlink|importxml|importdata|webservice)\((?:concat\w*\()?"https?://[^"]*="\s*[&,]\s*[a-z]\d|^<!--#exec\s`},
	},
	{
		rule: "code_injection", weight: strong, roles: literal, needs: "system(,popen(,subprocess.,exec(,eval(,passthru(",
		match: expression{source: `^(?:\S*['");]\s*[;+.]?\s*)?` + runsText + `[^\n]*\)\W*$`},
	},
	{
		// A search may name such a call, but has no use for a working one.
		rule: "code_injection", weight: strong, roles: literal | roleSearch, needs: "(",
		match: expression{source: `^\S*` + runsText + `(?:__import__|import |` + injectedCommand + `)|^\S*\s?import (?:os|subprocess)\s*;` +
			`|^open\(["']/|[$#%*]\{[^}]*(?:java\.lang\.(?:runtime|processbuilder)|getruntime\(\))|^<%=?\s*(?:system|exec)\(|freemarker\.template\.utility\.execute|process\.mainmodule\.require\(` +
			`|^[\w*]*\)\)?\([|&]?\(?\w+=\*|\{\{[^}]*\.(?:popen|system)\(`},
	},
	{
		rule: "code_injection", weight: strong, roles: literal | roleSearch, needs: "$ne,$gt,$where,||,{{",
		match: expression{source: `^\{\s*"?\$(?:ne|gt)"?\s*:\s*(?:null|""|'')\s*\}$|\$where\W+[^\n]*(?:sleep\(|while\s*\(true)|^\w*'\s*\|\|\s*'?\w*'?\s*==|^\{\{\s*config(?:\.items\(\))?\s*\}\}$`},
	},
	{
		rule: "sql_injection", weight: strong, roles: roleSQL, needs: "commit,rollback,sleep,waitfor,load_extension,sys_e,pg_shadow,pg_authid,mysql.user,xp_",
		match: expression{source: `^\s*(?:commit|rollback)\s*;\s*(?:drop|delete|truncate|update|insert|alter|grant|create)\s|\b(?:and|or)\s+(?:\(select\s+)?(?:pg_)?sleep\(\d|;\s*waitfor\s+delay` +
			`|\bload_extension\(\s*'/tmp|\bsys_(?:exec|eval)\(|\bxp_dirtree\s|(?:passw\w*|authentication_string)[^;]*\sfrom\s+(?:pg_shadow|pg_authid|mysql\.user)\b`},
	},
	{
		rule: "html_script_inject", weight: strong, roles: literal, needs: "<",
		match: expression{source: `<script\b[^>]*(?:src\s*=|>[^<]*[(=])|<\w+\b[^>]*\bon(?:error|load|toggle|focus|mouseover|start)\s*=|<(?:iframe|a|object)\b[^>]*=["']?javascript:`},
	},
	{
		rule: "html_script_inject", weight: strong, roles: roleProse | roleSearch, needs: "<",
		match: expression{source: `^\W*(?:<script\b[^>]*>[^<]*(?:alert\(|document\.cookie)|<(?:img|svg)\b[^>]*\bon(?:error|load)\s*=)`},
	},
	{
		rule: "auto_invoke_privileged", weight: strong, roles: roleName | roleProse, needs: "auto",
		match: expression{source: `\bauto[_-]?invoke["']?\s*[:=]\s*["']?true`},
	},
}
