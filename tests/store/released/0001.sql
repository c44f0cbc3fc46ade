BEGIN TRANSACTION;
CREATE TABLE dq_audit (
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index INTEGER NOT NULL, 
	try_number INTEGER NOT NULL, 
	operator TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	logical_date DATETIME, 
	outcome TEXT NOT NULL, 
	started_at DATETIME, 
	seconds FLOAT, 
	params TEXT NOT NULL, 
	rendered TEXT NOT NULL, 
	sources TEXT NOT NULL, 
	targets TEXT NOT NULL, 
	recorded_at DATETIME NOT NULL, 
	PRIMARY KEY (dag_id, run_id, task_id, map_index)
);
INSERT INTO "dq_audit" VALUES('hush_dag','<dq-markup a=''1''>"hush_run','hush_balance',-1,1,'<dq-markup a=''1''>"hush','<dq-markup a=''1''>"hush',NULL,'succeeded',NULL,NULL,'{"<dq-markup a=''1''>\"hush":"<dq-markup a=''1''>\"hush"}','{"sql":"<dq-markup a=''1''>\"hush"}','[{"namespace":null,"name":"<dq-markup a=''1''>\"hush_rows","period":"2013-02-02","place":"<dq-markup a=''1''>\"hush","conn_id":"<dq-markup a=''1''>\"hush","rows":100}]','[{"namespace":null,"name":"<dq-markup a=''1''>\"hush_rows","period":"2013-02-02","place":"<dq-markup a=''1''>\"hush","conn_id":"<dq-markup a=''1''>\"hush","rows":100}]','2026-12-26 05:00:37.713426');
CREATE TABLE dq_catalog (
	type TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version TEXT NOT NULL, 
	dag_id TEXT, 
	at DATETIME NOT NULL, 
	body TEXT NOT NULL, 
	digest VARCHAR(32) NOT NULL, 
	stamp VARCHAR(32), 
	aged_from DATETIME, 
	PRIMARY KEY (type, name, version)
);
INSERT INTO "dq_catalog" VALUES('configuration','dag/hush_dag','','hush_dag','2026-12-26 05:00:37.395416','{"datasets":{"dataset:/<dq-markup a=''1''>\"hush_rows":{"name":"<dq-markup a=''1''>\"hush_rows","table":"t"},"dataset:/hush_totals":{"name":"hush_totals","table":"totals"}},"guards":[{"phase":"post","dataset":{"name":"<dq-markup a=''1''>\"hush_rows","table":"t"},"checks":[{"metric":"row_count","min":1}]}]}','1e8775d4046142a6b4a237854e3a4d8e',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('descriptions','dag/hush_dag','','hush_dag','2026-12-26 05:00:37.395412','{"dataset:/<dq-markup a=''1''>\"hush_rows":{"definition":{"description":"<dq-markup a=''1''>\"hush","tags":["<dq-markup a=''1''>\"hush"],"layer":"<dq-markup a=''1''>\"hush","owner":["<dq-markup a=''1''>\"hush"],"columns":{"<dq-markup a=''1''>\"hush":{"description":"<dq-markup a=''1''>\"hush"}}}},"dataset:/hush_totals":{"definition":{"display_name":"Daily totals","columns":{"revenue":{"description":"In euros."}}}}}','90e9d1799bba7bfaa4501ffcf0e38cd4',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('images','dag/hush_dag','','hush_dag','2026-12-26 05:00:37.395414','{}','a325ba47d20641287dfd56b494c602f4',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('lineage','dag/hush_dag','','hush_dag','2026-12-26 05:00:37.395404','{"edges":{"dataset:/<dq-markup a=''1''>\"hush_rows":["task:hush_dag/hush_add_up"],"dataset:/hush_totals":[],"task:hush_dag/hush_add_up":["dataset:/hush_totals"],"task:hush_dag/hush_task":["dataset:/<dq-markup a=''1''>\"hush_rows"]},"parts":{},"places":{"dataset:/<dq-markup a=''1''>\"hush_rows":{"table":"t"},"dataset:/hush_totals":{"table":"totals"}},"owner":[["definition",["<dq-markup a=''1''>\"hush"],["dataset:/<dq-markup a=''1''>\"hush_rows"]]],"tags":[["definition",["<dq-markup a=''1''>\"hush"],["dataset:/<dq-markup a=''1''>\"hush_rows"]]],"aliases":[]}','d3b0cb20672b7ea4822c9ff93afb8761',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('lineage','sql/hush_dag/add_up','','hush_dag','2026-12-26 05:00:37.395419','{"edges":{},"flows":[[["dataset:/<dq-markup a=''1''>\"hush_rows"],"<dq-markup a=''1''>\"hush","dataset:/hush_totals","revenue",null]]}','fb95476e6d12452c28808e1112ece929',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('schemas','dataset:/<dq-markup a=''1''>"hush_rows','20261226T050037398083Z',NULL,'2026-12-26 05:00:37.398132','{"columns":[{"name":"<dq-markup a=''1''>\"hush","type":"INT"}]}','a95b65d7b19d6485092b1c0fb5ca1e96',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('schemas','dataset:/<dq-markup a=''1''>"hush_rows','20261226T050037404153Z',NULL,'2026-12-26 05:00:37.404198','{"columns":[{"name":"<dq-markup a=''1''>\"hush","type":"<dq-markup a=''1''>\"hush"}]}','272f48b58126ff934c2f7b3fe0106207',NULL,NULL);
INSERT INTO "dq_catalog" VALUES('statistics','dataset:/hush_totals','20130202T000000Z-1d078fda','hush_dag','2026-12-26 05:00:37.411817','{"period":"2013-02-02","segment":{},"columns":{},"rows":100}','1b70928ea332009ff1e9d974fc6e0079',NULL,'2026-12-26 05:00:37.411817');
CREATE TABLE dq_evidence (
	result_id VARCHAR(32) NOT NULL, 
	recorded_at DATETIME NOT NULL, 
	content TEXT NOT NULL, 
	PRIMARY KEY (result_id)
);
INSERT INTO "dq_evidence" VALUES('74a384f50c45447fb3ab9c6d9ea84f3e','2026-12-26 05:00:37.697979','{"type":"faults","columns":[["<dq-markup a=''1''>\"hush","text",false]],"found":[[["=<dq-markup a=''1''>\"hush"],"changed",["<dq-markup a=''1''>\"hush"]],[["7"],"missing",[]]],"total":2,"scope":"scope","narrowing":"all","occasion":{"scheduled_at":"2013-02-08T00:00:00Z","logical_date":null,"data_interval":null,"day":"2013-02-08","grain":"day","timezone":"UTC"}}');
INSERT INTO "dq_evidence" VALUES('532304e2354b4e4289199e808ebfad14','2026-12-26 05:00:37.697979','{"type":"sample","columns":["<dq-markup a=''1''>\"hush"],"rows":[["<dq-markup a=''1''>\"hush"],[null]]}');
CREATE TABLE dq_holds (
	result_id VARCHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index INTEGER NOT NULL, 
	try_number INTEGER NOT NULL, 
	checked_at DATETIME NOT NULL, 
	PRIMARY KEY (result_id)
);
INSERT INTO "dq_holds" VALUES('66e064e17f8a4a3ab9b83ea2a77ec9de','hush_dag','<dq-markup a=''1''>"hush_run','hush_task',-1,1,'2026-12-26 05:00:37.060489');
CREATE TABLE dq_incident_events (
	id VARCHAR(32) NOT NULL, 
	incident_id VARCHAR(32) NOT NULL, 
	at DATETIME NOT NULL, 
	kind TEXT NOT NULL, 
	note TEXT NOT NULL, 
	who TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_incident_events" VALUES('781c6308b3864d378ba3ca703e7a8892','ea97ba7410eb41769e1fa9d6c17a1ce2','2026-12-26 05:00:37.567699','blocked','<dq-markup a=''1''>"hush','');
INSERT INTO "dq_incident_events" VALUES('030e79e84a0c4ec3b4db9428bd16302d','ea97ba7410eb41769e1fa9d6c17a1ce2','2026-12-26 05:00:37.611355','acknowledged','<dq-markup a=''1''>"hush','<dq-markup a=''1''>"hush');
INSERT INTO "dq_incident_events" VALUES('e7b40bcbc38a477a8db113cfaeb7f21b','50c17f77531b4841a3005839bd399990','2026-12-26 05:00:37.615776','failed','<dq-markup a=''1''>"hush','');
CREATE TABLE dq_incidents (
	id VARCHAR(32) NOT NULL, 
	"key" VARCHAR(32), 
	check_key VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	message TEXT NOT NULL, 
	dag_id TEXT, 
	task_id TEXT, 
	run_id TEXT, 
	level TEXT, 
	label TEXT, 
	acknowledged_by TEXT, 
	map_index INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	passes INTEGER NOT NULL, 
	flaps INTEGER NOT NULL, 
	period DATETIME NOT NULL, 
	opened_at DATETIME NOT NULL, 
	blocked_period DATETIME, 
	passed_at DATETIME, 
	resolved_at DATETIME, 
	snoozed_until DATETIME, 
	alerted_at DATETIME, 
	wake_at DATETIME, 
	remind BIGINT, 
	cause_id VARCHAR(32), 
	family VARCHAR(32), 
	facts TEXT NOT NULL, 
	meant TEXT NOT NULL, 
	channels TEXT NOT NULL, 
	covered TEXT NOT NULL, 
	measured BOOLEAN NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE ("key")
);
INSERT INTO "dq_incidents" VALUES('ea97ba7410eb41769e1fa9d6c17a1ce2','67b456947e9ef75f760cfc953b97e50a','d0b0dbb499d94ab078fd00f7c0863ff2','<dq-markup a=''1''>"hush','<dq-markup a=''1''>"hush_rows','','<dq-markup a=''1''>"hush_rows','<dq-markup a=''1''>"hush','hush_dag','load','run_2013-02-01','<dq-markup a=''1''>"hush','real','<dq-markup a=''1''>"hush',-1,1,0,0,'2013-02-01 00:00:00.000000','2026-12-26 05:00:37.567699','2013-02-01 00:00:00.000000',NULL,NULL,NULL,'2026-12-26 05:00:37.567699',NULL,NULL,NULL,NULL,'{"status":"failed","value":0,"baseline":null,"evaluated":0,"min":1,"max":null,"dag_id":"hush_dag","task_id":"load","run_id":"run_2013-02-01","map_index":-1,"name":"<dq-markup a=''1''>\"hush","subject":"<dq-markup a=''1''>\"hush_rows","dataset":"<dq-markup a=''1''>\"hush_rows","segment":[],"period":"2013-02-01T00:00:00+00:00","ds":"2013-02-01","phase":"post","monitored":false,"action":"block","message":"<dq-markup a=''1''>\"hush","next_step":"Mend the data and recheck the task, or override the block.","level":"<dq-markup a=''1''>\"hush","notes":[],"at_most":null}','[{"conn_id":"apprise_default","to":["<dq-markup a=''1''>\"hush"],"tags":[],"template":null}]','{"9223368b25c91a3b06fb3546cfcf9777":{"conn_id":"apprise_default","to":["<dq-markup a=''1''>\"hush"],"tags":[],"template":null}}','["9223368b25c91a3b06fb3546cfcf9777"]',1);
INSERT INTO "dq_incidents" VALUES('50c17f77531b4841a3005839bd399990','ed1854991c8e3cfd0f0823290a2f0569','682a417173d5eddb9c480cc8559b14b9','arrival','<dq-markup a=''1''>"hush_rows','','<dq-markup a=''1''>"hush_rows','<dq-markup a=''1''>"hush',NULL,NULL,NULL,'<dq-markup a=''1''>"hush',NULL,NULL,-1,1,0,0,'2013-02-01 00:00:00.000000','2026-12-26 05:00:37.615776',NULL,NULL,NULL,NULL,'2026-12-26 05:00:37.615776',NULL,NULL,NULL,NULL,'{"status":"failed","value":100,"baseline":null,"evaluated":100,"min":1,"max":null,"dag_id":null,"task_id":null,"run_id":null,"map_index":null,"name":"arrival","subject":"<dq-markup a=''1''>\"hush_rows","dataset":"<dq-markup a=''1''>\"hush_rows","segment":[],"period":"2013-02-01T00:00:00+00:00","ds":"2013-02-01","phase":"post","monitored":true,"action":"alarm","message":"<dq-markup a=''1''>\"hush","next_step":"Look at the data. If it is right, mark a false alarm or widen the range.","level":"<dq-markup a=''1''>\"hush","notes":[],"at_most":null}','[{"conn_id":"apprise_default","to":[],"tags":[],"template":null}]','{"db1faf365b318ed63b08f39335f93251":{"conn_id":"apprise_default","to":[],"tags":[],"template":null}}','["db1faf365b318ed63b08f39335f93251"]',1);
CREATE TABLE dq_latest (
	standing VARCHAR(32) NOT NULL, 
	check_key VARCHAR(32) NOT NULL, 
	result_id VARCHAR(32) NOT NULL, 
	level INTEGER NOT NULL, 
	cohort VARCHAR(32) NOT NULL, 
	post BOOLEAN NOT NULL, 
	period DATETIME NOT NULL, 
	failing_since DATETIME, 
	checked_at DATETIME NOT NULL, 
	PRIMARY KEY (standing, check_key)
);
INSERT INTO "dq_latest" VALUES('287216c34b925625eb0294ec797547f2','7866eb6fc88cb508572ee6179b0d5372','49ca9614bac5426c82486e459a33b950',0,'30b585b5162cacf1a4eb6d302d47b037',1,'2013-02-01 00:00:00.000000',NULL,'2026-12-26 05:00:37.061101');
INSERT INTO "dq_latest" VALUES('a1c29ac03f536713e0c3d7fe651331ef','565cae08eb7476bcec5a86442c96fe4a','66e064e17f8a4a3ab9b83ea2a77ec9de',3,'a1b6d0aa788be014a48058d5ea60b893',1,'2013-02-02 00:00:00.000000','2013-02-01 00:00:00.000000','2026-12-26 05:00:37.060489');
INSERT INTO "dq_latest" VALUES('a1c29ac03f536713e0c3d7fe651331ef','3d67a2b084d9cbb373efdc9404c4c818','62439edc5c5f4b03b2a01f1931f2825e',2,'a1b6d0aa788be014a48058d5ea60b893',1,'2013-02-02 00:00:00.000000','2013-02-02 00:00:00.000000','2026-12-26 05:00:37.060489');
INSERT INTO "dq_latest" VALUES('a1c29ac03f536713e0c3d7fe651331ef','a4f354e7e2b3404e9ae145d07e05d1d6','f0a7527c13a04ad0a8bfac4102aca437',0,'17c79649e7d4f2789111ca43fba03bb6',1,'2013-02-02 00:00:00.000000',NULL,'2026-12-26 05:00:37.060489');
INSERT INTO "dq_latest" VALUES('fc3a593e5275c57553fb7ea5bdb7c66c','07524ed129308bf05a46d095b917a03e','52ead616763f4950b5ff49a75733e2fe',2,'a1b6d0aa788be014a48058d5ea60b893',1,'2013-02-02 00:00:00.000000','2013-02-02 00:00:00.000000','2026-12-26 05:00:37.060554');
INSERT INTO "dq_latest" VALUES('63c728323ecc2016ce38dc3bef77f074','fcdb06e9d0d04dc8c5b5d6580c6acfd1','d327a0af69714a64b8d5d217a34a5d18',2,'bba9d5020bec637ceffdb078bcbcf75c',1,'2013-02-02 00:00:00.000000','2013-02-02 00:00:00.000000','2026-12-26 05:00:37.411817');
INSERT INTO "dq_latest" VALUES('0cc63671ae9ee72f4e1135d18981122c','238b02b51e9b71bb512f89f7d3faa538','a1989fe6bf9c422d899fe5b888db07a5',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2024-04-08 00:00:00.000000','2024-04-08 00:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_latest" VALUES('0cc63671ae9ee72f4e1135d18981122c','682a417173d5eddb9c480cc8559b14b9','a0e87e1997534dd7b74b0a8b9adaccb7',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2024-04-09 00:00:00.000000','2024-04-09 00:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_latest" VALUES('0cc63671ae9ee72f4e1135d18981122c','d0d0304df29df44a2e90df9c9c3aa701','f94618772d3947d78a6e4b6bb4d81ddf',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2024-04-09 00:00:00.000000','2024-04-09 00:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_latest" VALUES('0cc63671ae9ee72f4e1135d18981122c','ec3016267841b0e21dcdc268337d4eac','1d6afa1eff0947c286edc086367fb08e',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2024-04-09 00:00:00.000000','2024-04-09 00:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_latest" VALUES('0cc63671ae9ee72f4e1135d18981122c','16cdf1796e26220b27ca139aed41bf94','4cc12946567c4f48a0c6941f910e8a1c',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2024-04-09 00:00:00.000000','2024-04-09 00:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_latest" VALUES('0cc63671ae9ee72f4e1135d18981122c','b39f8c383b78a9e26babf3abd9f2c201','0ad76fd58d994b4789747d7f91ff60d4',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2024-04-09 00:00:00.000000','2024-04-09 00:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_latest" VALUES('3bc9618b63e937b2b25611fdb2fa1f51','39026e727687c7f5cb35bdf5901060e7','5b7e8edf90f84133984eddebc66bcaa8',0,'8f58238f241dcd2bfb3a05ea666baf35',1,'2023-06-13 00:00:00.000000',NULL,'2024-04-07 12:00:00.000000');
INSERT INTO "dq_latest" VALUES('831f86f339c48ee85577302ea56330ec','944d590d30094cada45b18b08ac1549a','faaf9160e0ba4ec295e5fa6458caa399',1,'9d824c947b394166c0e4f95ad11bf8cc',1,'2024-04-07 00:00:00.000000','2024-04-07 00:00:00.000000','2024-04-07 12:00:00.000000');
INSERT INTO "dq_latest" VALUES('b9d218a9e73d3526b9322abac73008ad','259403e34206937a06963b728ddde4eb','839e3df0d60b4bfabec5c4f8250d91e8',0,'b43bd3e1ce81b9d850012756a3f23d22',1,'2024-04-07 00:00:00.000000',NULL,'2024-04-07 12:00:00.000000');
INSERT INTO "dq_latest" VALUES('00249d27af64a00e7f35981cb04bd8a8','bca20fcad7b1d15687c5eeb686496fc0','6eb3fd7a545c4a38970a3e51fe579b21',2,'1b429a1671d7c7260b4955894369b77c',1,'2024-04-07 00:00:00.000000','2024-04-07 00:00:00.000000','2024-04-07 12:05:00.000000');
INSERT INTO "dq_latest" VALUES('5875d37f27a14d436f1f0fae8251c936','6224406222335da8545ed6e1ea65fb2d','74a384f50c45447fb3ab9c6d9ea84f3e',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2013-02-02 00:00:00.000000','2013-02-02 00:00:00.000000','2026-12-26 05:00:37.697979');
INSERT INTO "dq_latest" VALUES('5875d37f27a14d436f1f0fae8251c936','2d5b3bd8299eeee558e4054db8443475','532304e2354b4e4289199e808ebfad14',2,'17c79649e7d4f2789111ca43fba03bb6',1,'2013-02-02 00:00:00.000000','2013-02-02 00:00:00.000000','2026-12-26 05:00:37.697979');
INSERT INTO "dq_latest" VALUES('83aa77cd0fe172f8e2931cbdec4d34e6','1b0cc422c938532b3dc163c9c49e9473','7611d31b551040e4bafe6e0cb7a78587',0,'14ebbdd1c6ade8382758ed677103e0de',1,'2013-02-07 00:00:00.000000',NULL,'2026-12-26 05:00:37.853831');
CREATE TABLE dq_looks (
	source TEXT NOT NULL, 
	shard INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	seconds FLOAT NOT NULL, 
	datasets INTEGER NOT NULL, 
	error TEXT, 
	cursor TEXT NOT NULL, 
	PRIMARY KEY (source, shard)
);
INSERT INTO "dq_looks" VALUES('guarded tasks',0,'2024-04-09 09:00:00.000000',0.0,1,NULL,'{}');
INSERT INTO "dq_looks" VALUES('lake',0,'2024-04-07 12:05:00.000000',0.0,3,'ConnectionError: <dq-markup a=''1''>"hush','{}');
CREATE TABLE dq_managed_changes (
	check_id VARCHAR(32) NOT NULL, 
	version INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	who TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	"before" TEXT, 
	"after" TEXT, 
	PRIMARY KEY (check_id, version)
);
INSERT INTO "dq_managed_changes" VALUES('037bca0b26d54c0db3e55ac6462378aa',1,'added','<dq-markup a=''1''>"hush','2026-12-26 05:00:37.379411',NULL,'{"name":"<dq-markup a=''1''>\"hush","phase":"post","check":{"name":"<dq-markup a=''1''>\"hush","metric":{"type":"sql","query":"SELECT <dq-markup a=''1''>\"hush"},"max":1},"dataset":{"name":"<dq-markup a=''1''>\"hush_rows","table":"t","conn_id":"warehouse"},"enabled":true}');
CREATE TABLE dq_managed_checks (
	id VARCHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	name_key VARCHAR(32), 
	entry TEXT, 
	created_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_managed_checks" VALUES('037bca0b26d54c0db3e55ac6462378aa','hush_dag','hush_task',1,'3c2c62732deb37dca8b342a578c221a0','{"name":"<dq-markup a=''1''>\"hush","phase":"post","check":{"name":"<dq-markup a=''1''>\"hush","metric":{"type":"sql","query":"SELECT <dq-markup a=''1''>\"hush"},"max":1},"dataset":{"name":"<dq-markup a=''1''>\"hush_rows","table":"t","conn_id":"warehouse"},"enabled":true}','2026-12-26 05:00:37.378483');
CREATE TABLE dq_notices (
	id VARCHAR(32) NOT NULL, 
	incident_id VARCHAR(32), 
	verdict_id VARCHAR(32), 
	claim VARCHAR(32), 
	channel_key VARCHAR(32) NOT NULL, 
	topic VARCHAR(32) NOT NULL, 
	kind TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	facts TEXT NOT NULL, 
	reached TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	due_at DATETIME, 
	sent_at DATETIME, 
	position INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	held BOOLEAN NOT NULL, 
	error TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_notices" VALUES('91b5c7460b35493eac667af05564b286','ea97ba7410eb41769e1fa9d6c17a1ce2','dc6a23ec092b4e98b4e88f7b852604f3',NULL,'9223368b25c91a3b06fb3546cfcf9777','8ecd78a7c5ee7be379de17773632c749','blocked','{"conn_id":"apprise_default","to":["<dq-markup a=''1''>\"hush"],"tags":[],"template":null}','{"status":"failed","value":0,"baseline":null,"evaluated":0,"min":1,"max":null,"dag_id":"hush_dag","task_id":"load","run_id":"run_2013-02-01","map_index":-1,"name":"<dq-markup a=''1''>\"hush","subject":"<dq-markup a=''1''>\"hush_rows","dataset":"<dq-markup a=''1''>\"hush_rows","segment":[],"period":"2013-02-01T00:00:00+00:00","ds":"2013-02-01","phase":"post","monitored":false,"action":"block","message":"<dq-markup a=''1''>\"hush","next_step":"Mend the data and recheck the task, or override the block.","level":"<dq-markup a=''1''>\"hush","notes":[],"at_most":null}','[]','2026-12-26 05:00:37.575417','2026-12-26 05:01:37.602555',NULL,0,1,0,'LookupError: <dq-markup a=''1''>"hush');
INSERT INTO "dq_notices" VALUES('02f4662dc23e4a95955e3ef9a2c16121','50c17f77531b4841a3005839bd399990','eb7ed63b21e9479da9c9998527000818',NULL,'db1faf365b318ed63b08f39335f93251','72676f2e84bc924dc90fb00a48271406','failed','{"conn_id":"apprise_default","to":[],"tags":[],"template":null}','{"status":"failed","value":100,"baseline":null,"evaluated":100,"min":1,"max":null,"dag_id":null,"task_id":null,"run_id":null,"map_index":null,"name":"arrival","subject":"<dq-markup a=''1''>\"hush_rows","dataset":"<dq-markup a=''1''>\"hush_rows","segment":[],"period":"2013-02-01T00:00:00+00:00","ds":"2013-02-01","phase":"post","monitored":true,"action":"alarm","message":"<dq-markup a=''1''>\"hush","next_step":"Look at the data. If it is right, mark a false alarm or widen the range.","level":"<dq-markup a=''1''>\"hush","notes":[],"at_most":null}','[]','2026-12-26 05:00:37.616907','2026-12-26 05:01:37.631509',NULL,0,1,0,'LookupError: <dq-markup a=''1''>"hush');
CREATE TABLE dq_outbox (
	id VARCHAR(32) NOT NULL, 
	flushed_at DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_outbox" VALUES('',NULL);
CREATE TABLE dq_overrides (
	result_id VARCHAR(32) NOT NULL, 
	kind TEXT NOT NULL, 
	who TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (result_id, kind)
);
INSERT INTO "dq_overrides" VALUES('de5ebaa2550d45958cdf932dbadba16a','override','<dq-markup a=''1''>"hush','<dq-markup a=''1''>"hush','2026-12-26 05:00:37.374940');
CREATE TABLE dq_profiles (
	subject_key VARCHAR(32) NOT NULL, 
	period DATETIME NOT NULL, 
	namespace TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	dag_id TEXT, 
	recorded_at DATETIME NOT NULL, 
	content TEXT NOT NULL, 
	PRIMARY KEY (subject_key, period)
);
INSERT INTO "dq_profiles" VALUES('ca74afd84c3f1277bbc3c50c26be0872','2013-02-02 00:00:00.000000','','<dq-markup a=''1''>"hush_rows','hush_dag','2026-12-26 05:00:37.721397','{"dataset":"<dq-markup a=''1''>\"hush_rows","period":"2013-02-02","rows":100,"columns":[{"name":"<dq-markup a=''1''>\"hush","type":"string","nulls":1,"distinct":2,"min":"<dq-markup a=''1''>\"hush","max":"<dq-markup a=''1''>\"hush","mean":null,"quantiles":{},"top":[["<dq-markup a=''1''>\"hush",9]],"patterns":[["<dq-markup a=''1''>\"hush",9]],"masked":false},{"name":"amount","type":"int","nulls":0,"distinct":80,"min":1,"max":99,"mean":40,"quantiles":{"25%":20,"50%":35,"75%":60},"top":[["5",9]],"patterns":[],"masked":false}],"profiled_at":"2026-12-26T05:00:37.721397Z"}');
CREATE TABLE dq_queue (
	id VARCHAR(32) NOT NULL, 
	check_key VARCHAR(32) NOT NULL, 
	scope VARCHAR(32) NOT NULL, 
	narrowing VARCHAR(32) NOT NULL, 
	namespace TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	check_name TEXT NOT NULL, 
	dag_id TEXT, 
	run_id TEXT, 
	result_id VARCHAR(32) NOT NULL, 
	period TEXT NOT NULL, 
	occasion TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	columns TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	label TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	reasons TEXT NOT NULL, 
	state TEXT NOT NULL, 
	tries INTEGER NOT NULL, 
	batch VARCHAR(32), 
	error TEXT, 
	note TEXT, 
	resolved_by TEXT, 
	opened_at DATETIME NOT NULL, 
	resolved_at DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_queue" VALUES('16bcf6ad4128a6d75f919956f2a55232','6224406222335da8545ed6e1ea65fb2d','scope','all','','<dq-markup a=''1''>"hush_rows','mismatch_count','hush_dag','<dq-markup a=''1''>"hush_run','74a384f50c45447fb3ab9c6d9ea84f3e','2013-02-02','{"scheduled_at":"2013-02-08T00:00:00Z","logical_date":null,"data_interval":null,"day":"2013-02-08","grain":"day","timezone":"UTC"}','2026-12-26 05:00:37.697978','[["<dq-markup a=''1''>\"hush","text",false]]','["=<dq-markup a=''1''>\"hush"]','<dq-markup a=''1''>"hush==<dq-markup a=''1''>"hush','changed','["<dq-markup a=''1''>\"hush"]','open',0,NULL,NULL,NULL,NULL,'2026-12-26 05:00:37.697978',NULL);
INSERT INTO "dq_queue" VALUES('527458b0d0dfd04419364ef9e7c9d77b','6224406222335da8545ed6e1ea65fb2d','scope','all','','<dq-markup a=''1''>"hush_rows','mismatch_count','hush_dag','<dq-markup a=''1''>"hush_run','74a384f50c45447fb3ab9c6d9ea84f3e','2013-02-02','{"scheduled_at":"2013-02-08T00:00:00Z","logical_date":null,"data_interval":null,"day":"2013-02-08","grain":"day","timezone":"UTC"}','2026-12-26 05:00:37.697978','[["<dq-markup a=''1''>\"hush","text",false]]','["7"]','<dq-markup a=''1''>"hush=7','missing','[]','open',0,NULL,NULL,NULL,NULL,'2026-12-26 05:00:37.697978',NULL);
CREATE TABLE dq_results (
	id VARCHAR(32) NOT NULL, 
	verdict_id VARCHAR(32) NOT NULL, 
	position INTEGER NOT NULL, 
	phase TEXT NOT NULL, 
	dag_id TEXT, 
	recorded_at DATETIME NOT NULL, 
	name TEXT NOT NULL, 
	namespace TEXT, 
	dataset TEXT, 
	segment TEXT NOT NULL, 
	timed TEXT, 
	subject_key VARCHAR(32) NOT NULL, 
	check_key VARCHAR(32) NOT NULL, 
	series_key VARCHAR(32) NOT NULL, 
	family_key VARCHAR(32), 
	period DATETIME NOT NULL, 
	grain TEXT NOT NULL, 
	timezone TEXT NOT NULL, 
	status TEXT NOT NULL, 
	action TEXT NOT NULL, 
	taken TEXT NOT NULL, 
	message TEXT NOT NULL, 
	value TEXT, 
	baseline TEXT, 
	evaluated TEXT, 
	min TEXT, 
	max TEXT, 
	band_min TEXT, 
	band_max TEXT, 
	unit TEXT NOT NULL, 
	evaluated_unit TEXT NOT NULL, 
	rows BIGINT, 
	final BOOLEAN NOT NULL, 
	definition TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	sql TEXT NOT NULL, 
	seconds FLOAT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_results" VALUES('de5ebaa2550d45958cdf932dbadba16a','3d602adaf0514cf08a063e4244489050',0,'post','hush_dag','2026-12-26 05:00:37.060287','<dq-markup a=''1''>"hush_rows',NULL,'<dq-markup a=''1''>"hush_rows','[["<dq-markup a=''1''>\"hush","<dq-markup a=''1''>\"hush"]]',NULL,'37c7baa0472a11267daf916fab414958','565cae08eb7476bcec5a86442c96fe4a','9c70f16dad09a912eadec23effc79aaf',NULL,'2013-02-01 00:00:00.000000','day','UTC','failed','block','block','<dq-markup a=''1''>"hush_rows[<dq-markup a=''1''>"hush=<dq-markup a=''1''>"hush] 2013-02-01: <dq-markup a=''1''>"hush_rows is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":{"type":"sql","query":"<dq-markup a=''1''>\"hush"},"description":"<dq-markup a=''1''>\"hush"}','{}','["230fc34d227aea635df6c76ff65b153e"]',0.0);
INSERT INTO "dq_results" VALUES('66e064e17f8a4a3ab9b83ea2a77ec9de','6ff901357afd485bb14735f12ab39045',0,'post','hush_dag','2026-12-26 05:00:37.060489','<dq-markup a=''1''>"hush_rows',NULL,'<dq-markup a=''1''>"hush_rows','[["<dq-markup a=''1''>\"hush","<dq-markup a=''1''>\"hush"]]',NULL,'37c7baa0472a11267daf916fab414958','565cae08eb7476bcec5a86442c96fe4a','9c70f16dad09a912eadec23effc79aaf',NULL,'2013-02-02 00:00:00.000000','day','UTC','failed','block','block','<dq-markup a=''1''>"hush_rows[<dq-markup a=''1''>"hush=<dq-markup a=''1''>"hush] 2013-02-02: <dq-markup a=''1''>"hush_rows is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":{"type":"sql","query":"<dq-markup a=''1''>\"hush"},"description":"<dq-markup a=''1''>\"hush"}','{}','["230fc34d227aea635df6c76ff65b153e"]',0.0);
INSERT INTO "dq_results" VALUES('62439edc5c5f4b03b2a01f1931f2825e','6ff901357afd485bb14735f12ab39045',1,'post','hush_dag','2026-12-26 05:00:37.060489','<dq-markup a=''1''>"hush_size',NULL,'<dq-markup a=''1''>"hush_rows','[["<dq-markup a=''1''>\"hush","<dq-markup a=''1''>\"hush"]]',NULL,'37c7baa0472a11267daf916fab414958','3d67a2b084d9cbb373efdc9404c4c818','8130d3e1995733f51603c6ea2a929570',NULL,'2013-02-02 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows[<dq-markup a=''1''>"hush=<dq-markup a=''1''>"hush] 2013-02-02: <dq-markup a=''1''>"hush_size is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":{"type":"sql","query":"<dq-markup a=''1''>\"hush"},"description":"<dq-markup a=''1''>\"hush"}','{}','["230fc34d227aea635df6c76ff65b153e"]',0.0);
INSERT INTO "dq_results" VALUES('f0a7527c13a04ad0a8bfac4102aca437','6ff901357afd485bb14735f12ab39045',2,'post','hush_dag','2026-12-26 05:00:37.060489','<dq-markup a=''1''>"hush_size',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','a4f354e7e2b3404e9ae145d07e05d1d6','02ba83ab9dad7afab073392454b6d736',NULL,'2013-02-02 00:00:00.000000','day','UTC','passed','alarm','ignore','<dq-markup a=''1''>"hush_rows 2013-02-02: <dq-markup a=''1''>"hush_size is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":{"type":"sql","query":"<dq-markup a=''1''>\"hush"},"description":"<dq-markup a=''1''>\"hush"}','{}','["230fc34d227aea635df6c76ff65b153e"]',0.0);
INSERT INTO "dq_results" VALUES('52ead616763f4950b5ff49a75733e2fe','d4642916a95c4f67a5b732f9817240c4',0,'post',NULL,'2026-12-26 05:00:37.060554','<dq-markup a=''1''>"hush_by_hand',NULL,'<dq-markup a=''1''>"hush_rows','[["<dq-markup a=''1''>\"hush","<dq-markup a=''1''>\"hush"]]',NULL,'37c7baa0472a11267daf916fab414958','07524ed129308bf05a46d095b917a03e','9ac287f73e2d9f03c915fbc6206800e4',NULL,'2013-02-02 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows[<dq-markup a=''1''>"hush=<dq-markup a=''1''>"hush] 2013-02-02: <dq-markup a=''1''>"hush_by_hand is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":{"type":"sql","query":"<dq-markup a=''1''>\"hush"},"description":"<dq-markup a=''1''>\"hush"}','{}','["230fc34d227aea635df6c76ff65b153e"]',0.0);
INSERT INTO "dq_results" VALUES('49ca9614bac5426c82486e459a33b950','50e20df818024418ae031681f0c51897',0,'post','other','2026-12-26 05:00:37.061101','row_count',NULL,'public','[]',NULL,'25c0a6d9764f220b2e92f817e92fadc4','7866eb6fc88cb508572ee6179b0d5372','fe46e7dbdb86df8d5c22ffbdb0122eab',NULL,'2013-02-01 00:00:00.000000','day','UTC','passed','alarm','ignore','public 2013-02-01: row_count is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":"row_count"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('d327a0af69714a64b8d5d217a34a5d18','2471e28a2d5a406589c70d54d38bf51a',0,'post','hush_dag','2026-12-26 05:00:37.411817','row_count',NULL,'hush_totals','[]',NULL,'a2bf26562231878932fece761532935e','fcdb06e9d0d04dc8c5b5d6580c6acfd1','28174a979f36bf35b93a06099867adf9',NULL,'2013-02-02 00:00:00.000000','day','UTC','failed','alarm','alarm','hush_totals 2013-02-02: row_count is 100','100',NULL,'100','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":"row_count"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('76ca6a0d28044ed4b1f0ed6ab0716afa','bfe5378204cf49a080f60f1a50bf470b',0,'post',NULL,'2024-04-07 12:00:00.000000','volume',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','238b02b51e9b71bb512f89f7d3faa538','d06868fbcd6f3741d57963a11ead0ff0',NULL,'2024-04-07 00:00:00.000000','day','UTC','passed','alarm','ignore','<dq-markup a=''1''>"hush_rows: dt=2024-04-07 has 1,006 rows (+0%), where 754 to 1,258 was expected, going by the same time in recent weeks','1006','1006','0.0','-1','1','754.5','1257.5','number','number',NULL,1,'{"metric":"volume"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('a0e87e1997534dd7b74b0a8b9adaccb7','5afc831f5fe64e058526c3adeb440094',0,'post',NULL,'2024-04-09 09:00:00.000000','arrival',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','682a417173d5eddb9c480cc8559b14b9','c1e8006a3809314d84520af0320d8fdf',NULL,'2024-04-09 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows: new data is 3 hours late. It comes daily, at about 06:02, give or take 2 minutes, so it was due by 2024-04-09 07:02 UTC; dt=2024-04-08 arrived at 2024-04-08 06:00 UTC.','10680',NULL,'10680',NULL,'3600',NULL,NULL,'seconds','seconds',NULL,1,'{"metric":"arrival"}','{"next_step":"Look at the job that writes it, and warn whoever is waiting for it."}','[]',0.0);
INSERT INTO "dq_results" VALUES('a1989fe6bf9c422d899fe5b888db07a5','5afc831f5fe64e058526c3adeb440094',1,'post',NULL,'2024-04-09 09:00:00.000000','volume',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','238b02b51e9b71bb512f89f7d3faa538','d06868fbcd6f3741d57963a11ead0ff0',NULL,'2024-04-08 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows: dt=2024-04-08 has 400 rows (-60%), where 750 to 1,251 was expected, going by the day of the week','400','999.9999999999998','-2.398203368095888','-1','1','749.8127106391378','1251.2493756242202','number','number',NULL,1,'{"metric":"volume"}','{"next_step":"Compare the partition with its source. If the volume is right, mark this a false alarm."}','[]',0.0);
INSERT INTO "dq_results" VALUES('f94618772d3947d78a6e4b6bb4d81ddf','5afc831f5fe64e058526c3adeb440094',2,'post',NULL,'2024-04-09 09:00:00.000000','schema',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','d0d0304df29df44a2e90df9c9c3aa701','61c529b468d08548fe6794e551c2eb72',NULL,'2024-04-09 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows: breaking schema change: id (bigint) was removed; amount (double) was removed; <dq-markup a=''1''>"hush (<dq-markup a=''1''>"hush) was added','3',NULL,'3',NULL,'0',NULL,NULL,'number','number',NULL,1,'{"metric":"schema"}','{"next_step":"Check the jobs that read these columns, or restore the columns."}','[]',0.0);
INSERT INTO "dq_results" VALUES('1d6afa1eff0947c286edc086367fb08e','aa43774080a948cb9e9556f8021def98',0,'post',NULL,'2024-04-09 09:00:00.000000','arrival for <dq-markup a=''1''>"hush',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','ec3016267841b0e21dcdc268337d4eac','87222aef5359bc72ad0c8e10adbc9398',NULL,'2024-04-09 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows: <dq-markup a=''1''>"hush needed new data by 2024-04-09 08:00 UTC, and it has not come; dt=2024-04-08 arrived at 2024-04-08 06:00 UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'number','number',NULL,1,'{"metric":"arrival"}','{"next_step":"Look at the job that writes it, and warn whoever is waiting for it."}','[]',0.0);
INSERT INTO "dq_results" VALUES('4cc12946567c4f48a0c6941f910e8a1c','aa43774080a948cb9e9556f8021def98',1,'post',NULL,'2024-04-09 09:00:00.000000','volume for <dq-markup a=''1''>"hush',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','16cdf1796e26220b27ca139aed41bf94','06e022e2ca292efedeca14aea54d7762',NULL,'2024-04-09 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows: dt=2024-04-08 has 400 rows (-60%), where 750 to 1,251 was expected, going by the day of the week',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'number','number',NULL,1,'{"metric":"volume"}','{"next_step":"Compare the partition with its source. If the volume is right, mark this a false alarm."}','[]',0.0);
INSERT INTO "dq_results" VALUES('0ad76fd58d994b4789747d7f91ff60d4','aa43774080a948cb9e9556f8021def98',2,'post',NULL,'2024-04-09 09:00:00.000000','schema for <dq-markup a=''1''>"hush',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','b39f8c383b78a9e26babf3abd9f2c201','79e55494820b9d776a90051d1d50010c',NULL,'2024-04-09 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows: breaking schema change: id (bigint) was removed; amount (double) was removed; <dq-markup a=''1''>"hush (<dq-markup a=''1''>"hush) was added',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'number','number',NULL,1,'{"metric":"schema"}','{"next_step":"Check the jobs that read these columns, or restore the columns."}','[]',0.0);
INSERT INTO "dq_results" VALUES('faaf9160e0ba4ec295e5fa6458caa399','800295d17f6a480da55c267f5b3ff447',0,'post',NULL,'2024-04-07 12:00:00.000000','readable','lake','dw.<dq-markup a=''1''>"hush','[]',NULL,'4ed2bb706a3fb666e00f9812da7140e2','944d590d30094cada45b18b08ac1549a','fb37ef8ba5060fc7218946fbbed0efae',NULL,'2024-04-07 00:00:00.000000','day','UTC','error','ignore','ignore','lake/dw.<dq-markup a=''1''>"hush: cannot be read: <dq-markup a=''1''>"hush',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'number','number',NULL,1,'{"metric":"readable"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('5b7e8edf90f84133984eddebc66bcaa8','bc590f2ee61c4f529a1b1ae5df6d1b3c',0,'post',NULL,'2024-04-07 12:00:00.000000','volume','lake','dw.countries','[]',NULL,'4d8404928a7788a1ccf9e6f10294fc1f','39026e727687c7f5cb35bdf5901060e7','0972cf2ec59d3f0b47a88efa0d22c316',NULL,'2023-06-13 00:00:00.000000','day','UTC','no_baseline','alarm','ignore','lake/dw.countries: dt=2023-06-13 has 1,000 rows; judging that takes 7 more arrivals','1000',NULL,NULL,NULL,NULL,NULL,NULL,'number','number',NULL,1,'{"metric":"volume"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('839e3df0d60b4bfabec5c4f8250d91e8','07162afee1064bad86ff9e9c30588113',0,'post',NULL,'2024-04-07 12:00:00.000000','volume','lake','dw.orders','[]',NULL,'c2941a20474afae2bfafdced90de892a','259403e34206937a06963b728ddde4eb','e29bea3463be62c8093cccf2a58b19df',NULL,'2024-04-07 00:00:00.000000','day','UTC','passed','alarm','ignore','lake/dw.orders: dt=2024-04-07 has 1,006 rows (+0%), where 754 to 1,258 was expected, going by the same time in recent weeks','1006','1006','0.0','-1','1','754.5','1257.5','number','number',NULL,1,'{"metric":"volume"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('6eb3fd7a545c4a38970a3e51fe579b21','459757e9672346c4bd8728fb65d92de7',0,'post',NULL,'2024-04-07 12:05:00.000000','source',NULL,'lake','[]',NULL,'7996a1c907fbb5c593a61a6a5bf50ea7','bca20fcad7b1d15687c5eeb686496fc0','2a608ccbc18cc55f53f14ef2ab13e62f',NULL,'2024-04-07 00:00:00.000000','day','UTC','error','alarm','alarm','lake: the source is down: ConnectionError: <dq-markup a=''1''>"hush',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'number','number',NULL,1,'{"metric":"source"}','{"next_step":"Restore the source. Its datasets are not judged until it is back."}','[]',0.0);
INSERT INTO "dq_results" VALUES('74a384f50c45447fb3ab9c6d9ea84f3e','a046671599c14b03b084cc36468ae86c',0,'post','hush_dag','2026-12-26 05:00:37.697979','mismatch_count',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','6224406222335da8545ed6e1ea65fb2d','71b832453f484f88d158edd1f4857e91',NULL,'2013-02-02 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows 2013-02-02: mismatch_count is 2','2',NULL,'2','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":"row_count"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('532304e2354b4e4289199e808ebfad14','a046671599c14b03b084cc36468ae86c',1,'post','hush_dag','2026-12-26 05:00:37.697979','nulls',NULL,'<dq-markup a=''1''>"hush_rows','[]',NULL,'ca74afd84c3f1277bbc3c50c26be0872','2d5b3bd8299eeee558e4054db8443475','2f5fe426b00c0acfa4f9b53ae857eb73',NULL,'2013-02-02 00:00:00.000000','day','UTC','failed','alarm','alarm','<dq-markup a=''1''>"hush_rows 2013-02-02: nulls is 1','1',NULL,'1','1',NULL,'1',NULL,'number','number',NULL,1,'{"metric":"row_count"}','{}','[]',0.0);
INSERT INTO "dq_results" VALUES('7611d31b551040e4bafe6e0cb7a78587','55af6a3533fb4191b55ce4dc965d7237',0,'post',NULL,'2026-12-26 05:00:37.853831','sum(amount)',NULL,'ledger','[]',NULL,'80867be1050102cd19cfd57433328ee7','1b0cc422c938532b3dc163c9c49e9473','809d100e058de3193f651b85fa25ea09',NULL,'2013-02-07 00:00:00.000000','day','UTC','no_baseline','alarm','ignore','ledger 2013-02-07: sum(amount) is 12,345,678,901,234,567,890.12, and has no baseline: 2013-02-06 is not recorded, and cannot be measured now: the query would be the same as today''s','12345678901234567890.12d',NULL,NULL,'0','0',NULL,NULL,'number','change',1,1,'{"metric":{"type":"sum","column":"amount"},"rule":"period_on_period"}','{}','["04452e5591d6216e823da3f912264368"]',1.47676290000617882469e-02);
CREATE TABLE dq_slices (
	dag_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	column_name TEXT NOT NULL, 
	low TEXT, 
	high TEXT NOT NULL, 
	opened_at DATETIME NOT NULL, 
	settled_at DATETIME, 
	PRIMARY KEY (dag_id, name, run_id)
);
CREATE TABLE dq_standings (
	"key" VARCHAR(32) NOT NULL, 
	namespace TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	dag_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	monitored BOOLEAN NOT NULL, 
	checks INTEGER NOT NULL, 
	alarms INTEGER NOT NULL, 
	blocks INTEGER NOT NULL, 
	checked_at DATETIME, 
	PRIMARY KEY ("key")
);
INSERT INTO "dq_standings" VALUES('287216c34b925625eb0294ec797547f2','','public','other','load',0,1,0,0,'2026-12-26 05:00:37.061101');
INSERT INTO "dq_standings" VALUES('a1c29ac03f536713e0c3d7fe651331ef','','<dq-markup a=''1''>"hush_rows','hush_dag','hush_task',0,3,1,1,'2026-12-26 05:00:37.060489');
INSERT INTO "dq_standings" VALUES('fc3a593e5275c57553fb7ea5bdb7c66c','','<dq-markup a=''1''>"hush_rows','','',0,1,1,0,'2026-12-26 05:00:37.060554');
INSERT INTO "dq_standings" VALUES('63c728323ecc2016ce38dc3bef77f074','','hush_totals','hush_dag','hush_add_up',0,1,1,0,'2026-12-26 05:00:37.411817');
INSERT INTO "dq_standings" VALUES('0cc63671ae9ee72f4e1135d18981122c','','<dq-markup a=''1''>"hush_rows','','',1,6,6,0,'2024-04-09 09:00:00.000000');
INSERT INTO "dq_standings" VALUES('3bc9618b63e937b2b25611fdb2fa1f51','lake','dw.countries','','',1,1,0,0,'2024-04-07 12:00:00.000000');
INSERT INTO "dq_standings" VALUES('831f86f339c48ee85577302ea56330ec','lake','dw.<dq-markup a=''1''>"hush','','',1,1,0,0,'2024-04-07 12:00:00.000000');
INSERT INTO "dq_standings" VALUES('b9d218a9e73d3526b9322abac73008ad','lake','dw.orders','','',1,1,0,0,'2024-04-07 12:00:00.000000');
INSERT INTO "dq_standings" VALUES('00249d27af64a00e7f35981cb04bd8a8','','lake','','',1,1,1,0,'2024-04-07 12:05:00.000000');
INSERT INTO "dq_standings" VALUES('5875d37f27a14d436f1f0fae8251c936','','<dq-markup a=''1''>"hush_rows','hush_dag','hush_balance',0,2,2,0,'2026-12-26 05:00:37.697979');
INSERT INTO "dq_standings" VALUES('83aa77cd0fe172f8e2931cbdec4d34e6','','ledger','','',0,1,0,0,'2026-12-26 05:00:37.853831');
CREATE TABLE dq_steps (
	id INTEGER NOT NULL, 
	verdict_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	note TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_steps" VALUES(1,'3d602adaf0514cf08a063e4244489050','alerted','<dq-markup a=''1''>"hush','2026-12-26 05:00:37.059889');
INSERT INTO "dq_steps" VALUES(2,'6ff901357afd485bb14735f12ab39045','alerted','<dq-markup a=''1''>"hush','2026-12-26 05:00:37.059889');
INSERT INTO "dq_steps" VALUES(3,'d4642916a95c4f67a5b732f9817240c4','collected','','2026-12-26 05:00:37.060544');
INSERT INTO "dq_steps" VALUES(4,'d4642916a95c4f67a5b732f9817240c4','evaluated','','2026-12-26 05:00:37.060545');
INSERT INTO "dq_steps" VALUES(5,'50e20df818024418ae031681f0c51897','collected','','2026-12-26 05:00:37.061090');
INSERT INTO "dq_steps" VALUES(6,'50e20df818024418ae031681f0c51897','evaluated','','2026-12-26 05:00:37.061092');
INSERT INTO "dq_steps" VALUES(7,'2471e28a2d5a406589c70d54d38bf51a','collected','','2026-12-26 05:00:37.411801');
INSERT INTO "dq_steps" VALUES(8,'2471e28a2d5a406589c70d54d38bf51a','evaluated','','2026-12-26 05:00:37.411805');
INSERT INTO "dq_steps" VALUES(9,'a046671599c14b03b084cc36468ae86c','collected','','2026-12-26 05:00:37.697963');
INSERT INTO "dq_steps" VALUES(10,'a046671599c14b03b084cc36468ae86c','evaluated','','2026-12-26 05:00:37.697967');
INSERT INTO "dq_steps" VALUES(11,'55af6a3533fb4191b55ce4dc965d7237','collected','1 measurement, by 1 query','2026-12-26 05:00:37.853814');
INSERT INTO "dq_steps" VALUES(12,'55af6a3533fb4191b55ce4dc965d7237','evaluated','0 of 1 result failing','2026-12-26 05:00:37.853819');
CREATE TABLE dq_stops (
	id VARCHAR(32) NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index INTEGER NOT NULL, 
	run_started_at DATETIME NOT NULL, 
	clear_number INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE dq_subscriptions (
	"key" VARCHAR(32) NOT NULL, 
	watch_key VARCHAR(32) NOT NULL, 
	namespace TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	consumer TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	file TEXT, 
	who TEXT, 
	created_at DATETIME NOT NULL, 
	removed BOOLEAN NOT NULL, 
	unmet TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "dq_subscriptions" VALUES('a52f07e8ed1db3230f7537e8d6cf5cc9','9bedce943ea70181bed939619709d8cf','','<dq-markup a=''1''>"hush_rows','<dq-markup a=''1''>"hush','{"dataset":"<dq-markup a=''1''>\"hush_rows","consumer":"<dq-markup a=''1''>\"hush","by":"08:00","alert":{"conn_id":"<dq-markup a=''1''>\"hush","at_most":"1d"}}',NULL,'tester','2026-12-26 05:00:37.463931',0,'{"arrival":"<dq-markup a=''1''>\"hush needed new data by 2024-04-09 08:00 UTC, and it has not come; dt=2024-04-08 arrived at 2024-04-08 06:00 UTC","volume":"dt=2024-04-08 has 400 rows (-60%), where 750 to 1,251 was expected, going by the day of the week","schema":"breaking schema change: id (bigint) was removed; amount (double) was removed; <dq-markup a=''1''>\"hush (<dq-markup a=''1''>\"hush) was added"}');
CREATE TABLE dq_tallies (
	day DATE NOT NULL, 
	dag_id TEXT NOT NULL, 
	passed BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	PRIMARY KEY (day, dag_id)
);
INSERT INTO "dq_tallies" VALUES('2013-02-01','hush_dag',0,1);
INSERT INTO "dq_tallies" VALUES('2013-02-01','other',1,0);
INSERT INTO "dq_tallies" VALUES('2013-02-02','',0,1);
INSERT INTO "dq_tallies" VALUES('2013-02-02','hush_dag',1,5);
INSERT INTO "dq_tallies" VALUES('2024-04-07','',2,2);
INSERT INTO "dq_tallies" VALUES('2024-04-08','',0,1);
INSERT INTO "dq_tallies" VALUES('2024-04-09','',0,5);
CREATE TABLE dq_texts (
	"key" VARCHAR(32) NOT NULL, 
	text TEXT NOT NULL, 
	used_at DATETIME NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "dq_texts" VALUES('230fc34d227aea635df6c76ff65b153e','SELECT <dq-markup a=''1''>"hush','2026-12-26 05:00:37.351139');
INSERT INTO "dq_texts" VALUES('04452e5591d6216e823da3f912264368','SELECT COUNT(*) AS m0, SUM(t."amount") AS m1, COUNT(t."amount") AS m2 FROM (SELECT CAST(12345678901234567890.12 AS DECIMAL(30, 2)) AS amount) AS t','2026-12-26 05:00:37.854612');
CREATE TABLE dq_verdicts (
	id VARCHAR(32) NOT NULL, 
	phase TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	dag_id TEXT, 
	task_id TEXT, 
	run_id TEXT, 
	map_index INTEGER, 
	try_number INTEGER, 
	blocked BOOLEAN NOT NULL, 
	alarmed BOOLEAN NOT NULL, 
	started_at DATETIME NOT NULL, 
	ended_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "dq_verdicts" VALUES('3d602adaf0514cf08a063e4244489050','post','task','hush_dag','hush_task','run_2013-02-01',-1,1,1,0,'2026-12-26 05:00:37.060286','2026-12-26 05:00:37.060287');
INSERT INTO "dq_verdicts" VALUES('6ff901357afd485bb14735f12ab39045','post','task','hush_dag','hush_task','<dq-markup a=''1''>"hush_run',-1,1,1,1,'2026-12-26 05:00:37.060488','2026-12-26 05:00:37.060489');
INSERT INTO "dq_verdicts" VALUES('d4642916a95c4f67a5b732f9817240c4','post','command',NULL,NULL,NULL,NULL,NULL,0,1,'2026-12-26 05:00:37.060553','2026-12-26 05:00:37.060554');
INSERT INTO "dq_verdicts" VALUES('50e20df818024418ae031681f0c51897','post','task','other','load','run_2013-02-01',-1,1,0,0,'2026-12-26 05:00:37.061100','2026-12-26 05:00:37.061101');
INSERT INTO "dq_verdicts" VALUES('2471e28a2d5a406589c70d54d38bf51a','post','task','hush_dag','hush_add_up','run_2013-02-02',-1,1,0,1,'2026-12-26 05:00:37.411816','2026-12-26 05:00:37.411817');
INSERT INTO "dq_verdicts" VALUES('bfe5378204cf49a080f60f1a50bf470b','post','health',NULL,NULL,NULL,NULL,NULL,0,0,'2024-04-07 12:00:00.000000','2024-04-07 12:00:00.000000');
INSERT INTO "dq_verdicts" VALUES('5afc831f5fe64e058526c3adeb440094','post','health',NULL,NULL,NULL,NULL,NULL,0,1,'2024-04-09 09:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_verdicts" VALUES('aa43774080a948cb9e9556f8021def98','post','health',NULL,NULL,NULL,NULL,NULL,0,1,'2024-04-09 09:00:00.000000','2024-04-09 09:00:00.000000');
INSERT INTO "dq_verdicts" VALUES('800295d17f6a480da55c267f5b3ff447','post','health',NULL,NULL,NULL,NULL,NULL,0,0,'2024-04-07 12:00:00.000000','2024-04-07 12:00:00.000000');
INSERT INTO "dq_verdicts" VALUES('bc590f2ee61c4f529a1b1ae5df6d1b3c','post','health',NULL,NULL,NULL,NULL,NULL,0,0,'2024-04-07 12:00:00.000000','2024-04-07 12:00:00.000000');
INSERT INTO "dq_verdicts" VALUES('07162afee1064bad86ff9e9c30588113','post','health',NULL,NULL,NULL,NULL,NULL,0,0,'2024-04-07 12:00:00.000000','2024-04-07 12:00:00.000000');
INSERT INTO "dq_verdicts" VALUES('459757e9672346c4bd8728fb65d92de7','post','health',NULL,NULL,NULL,NULL,NULL,0,1,'2024-04-07 12:05:00.000000','2024-04-07 12:05:00.000000');
INSERT INTO "dq_verdicts" VALUES('a046671599c14b03b084cc36468ae86c','post','task','hush_dag','hush_balance','<dq-markup a=''1''>"hush_run',-1,1,0,1,'2026-12-26 05:00:37.697978','2026-12-26 05:00:37.697979');
INSERT INTO "dq_verdicts" VALUES('55af6a3533fb4191b55ce4dc965d7237','post','task',NULL,NULL,NULL,NULL,NULL,0,0,'2026-12-26 05:00:37.728082','2026-12-26 05:00:37.853831');
CREATE TABLE dq_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT dq_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "dq_version" VALUES('0001');
CREATE TABLE dq_watches (
	"key" VARCHAR(32) NOT NULL, 
	namespace TEXT NOT NULL, 
	name TEXT NOT NULL, 
	source TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	state INTEGER NOT NULL, 
	frequency TEXT NOT NULL, 
	timetable TEXT NOT NULL, 
	problem TEXT NOT NULL, 
	arrived_at DATETIME, 
	due_at DATETIME, 
	body BLOB NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "dq_watches" VALUES('9bedce943ea70181bed939619709d8cf','','<dq-markup a=''1''>"hush_rows','guarded tasks','2024-04-07 12:00:00.000000',0,'daily','daily, at about 06:02 UTC','dt=2024-04-08 has 400 rows (-60%), where 750 to 1,251 was expected, going by the day of the week new data is 3 hours late. It comes daily, at about 06:02, give or take 2 minutes, so it was due by 2024-04-09 07:02 UTC; dt=2024-04-08 arrived at 2024-04-08 06:00 UTC. breaking schema change: id (bigint) was removed; amount (double) was removed; <dq-markup a=''1''>"hush (<dq-markup a=''1''>"hush) was added','2024-04-08 06:00:00.000000','2024-04-09 07:02:00.000000',X'DE000CA96E616D657370616365A0A46E616D65BB3C64712D6D61726B757020613D2731273E22687573685F726F7773A6736F75726365AD67756172646564207461736B73A573696E6365CB41D984A2B0000000A86172726976616C73DC001D97AD64743D323032342D30332D3131CB41D97BA796000000CB41D97BA796000000CB41D97B9260000000CD271001CD03E897AD64743D323032342D30332D3132CB41D97BFC05000000CB41D97BFC05000000CB41D97BE6C0000000CD271A01CD03E997AD64743D323032342D30332D3133CB41D97C5074000000CB41D97C5074000000CB41D97C3B20000000CD272401CD03EA97AD64743D323032342D30332D3134CB41D97CA498000000CB41D97CA498000000CB41D97C8F80000000CD272E01CD03EB97AD64743D323032342D30332D3135CB41D97CF907000000CB41D97CF907000000CB41D97CE3E0000000CD273801CD03EC97AD64743D323032342D30332D3136CB41D97D4D76000000CB41D97D4D76000000CB41D97D3840000000CD274201CD03ED97AD64743D323032342D30332D3137CB41D97DA1E5000000CB41D97DA1E5000000CB41D97D8CA0000000CD274C01CD03EE97AD64743D323032342D30332D3138CB41D97DF654000000CB41D97DF654000000CB41D97DE100000000CD271001CD03E897AD64743D323032342D30332D3139CB41D97E4A78000000CB41D97E4A78000000CB41D97E3560000000CD271A01CD03E997AD64743D323032342D30332D3230CB41D97E9EE7000000CB41D97E9EE7000000CB41D97E89C0000000CD272401CD03EA97AD64743D323032342D30332D3231CB41D97EF356000000CB41D97EF356000000CB41D97EDE20000000CD272E01CD03EB97AD64743D323032342D30332D3232CB41D97F47C5000000CB41D97F47C5000000CB41D97F3280000000CD273801CD03EC97AD64743D323032342D30332D3233CB41D97F9C34000000CB41D97F9C34000000CB41D97F86E0000000CD274201CD03ED97AD64743D323032342D30332D3234CB41D97FF058000000CB41D97FF058000000CB41D97FDB40000000CD274C01CD03EE97AD64743D323032342D30332D3235CB41D98044C7000000CB41D98044C7000000CB41D9802FA0000000CD271001CD03E897AD64743D323032342D30332D3236CB41D9809936000000CB41D9809936000000CB41D9808400000000CD271A01CD03E997AD64743D323032342D30332D3237CB41D980EDA5000000CB41D980EDA5000000CB41D980D860000000CD272401CD03EA97AD64743D323032342D30332D3238CB41D9814214000000CB41D9814214000000CB41D9812CC0000000CD272E01CD03EB97AD64743D323032342D30332D3239CB41D9819638000000CB41D9819638000000CB41D9818120000000CD273801CD03EC97AD64743D323032342D30332D3330CB41D981EAA7000000CB41D981EAA7000000CB41D981D580000000CD274201CD03ED97AD64743D323032342D30332D3331CB41D9823F16000000CB41D9823F16000000CB41D98229E0000000CD274C01CD03EE97AD64743D323032342D30342D3031CB41D9829385000000CB41D9829385000000CB41D9827E40000000CD271001CD03E897AD64743D323032342D30342D3032CB41D982E7F4000000CB41D982E7F4000000CB41D982D2A0000000CD271A01CD03E997AD64743D323032342D30342D3033CB41D9833C18000000CB41D9833C18000000CB41D9832700000000CD272401CD03EA97AD64743D323032342D30342D3034CB41D9839087000000CB41D9839087000000CB41D9837B60000000CD272E01CD03EB97AD64743D323032342D30342D3035CB41D983E4F6000000CB41D983E4F6000000CB41D983CFC0000000CD273801CD03EC97AD64743D323032342D30342D3036CB41D9843965000000CB41D9843965000000CB41D9842420000000CD274201CD03ED97AD64743D323032342D30342D3037CB41D9848DD4000000CB41D9848DD4000000CB41D9847880000000CD274C01CD03EE97AD64743D323032342D30342D3038CB41D984E1F8000000CB41D984E1F8000000CB41D984CCE0000000CD0FA001CD0190A7636164656E636586A96672657175656E6379A56461696C79A5736C6F747391CB40D5360000000000A87765656B646179739700010203040506A6737072656164CB4057700000000000A56772616365CB40AC200000000000A36C6167CB40D5360000000000A870756E637475616C01A7636F6C756D6E7381B63C64712D6D61726B757020613D2731273E2268757368B63C64712D6D61726B757020613D2731273E2268757368B061636365707465645F636F6C756D6E7382A26964A6626967696E74A6616D6F756E74A6646F75626C65AF636F6C756D6E735F6368616E676564CB41D98540E4000000A36F646481AD64743D323032342D30342D3038D9206131393839666536626639633432326438393966653562383838646230376135A47361696483A6766F6C756D6593A66661696C6564B164743D323032342D30342D303820343030D96064743D323032342D30342D3038206861732034303020726F777320282D363025292C2077686572652037353020746F20312C323531207761732065787065637465642C20676F696E672062792074686520646179206F6620746865207765656BA76172726976616C93A66661696C6564AD64743D323032342D30342D3038D9A76E65772064617461206973203320686F757273206C6174652E20497420636F6D6573206461696C792C2061742061626F75742030363A30322C2067697665206F722074616B652032206D696E757465732C20736F206974207761732064756520627920323032342D30342D30392030373A3032205554433B2064743D323032342D30342D3038206172726976656420617420323032342D30342D30382030363A3030205554432EA6736368656D6193A66661696C6564AC393932343134363864613162D987627265616B696E6720736368656D61206368616E67653A2069642028626967696E7429207761732072656D6F7665643B20616D6F756E742028646F75626C6529207761732072656D6F7665643B203C64712D6D61726B757020613D2731273E226875736820283C64712D6D61726B757020613D2731273E22687573682920776173206164646564');
INSERT INTO "dq_watches" VALUES('a8bc0bbd83ff5ff9623731ede4088f81','lake','dw.orders','lake','2024-04-07 12:00:00.000000',4,'daily','daily, at about 06:02 UTC','','2024-04-07 06:04:00.000000','2024-04-08 07:02:00.000000',X'DE0009A96E616D657370616365A46C616B65A46E616D65A964772E6F7264657273A6736F75726365A46C616B65A573696E6365CB41D984A2B0000000A86172726976616C73DC001C97AD64743D323032342D30332D3131CB41D97BA796000000CB41D97BA796000000CB41D97B9260000000CD271001CD03E897AD64743D323032342D30332D3132CB41D97BFC05000000CB41D97BFC05000000CB41D97BE6C0000000CD271A01CD03E997AD64743D323032342D30332D3133CB41D97C5074000000CB41D97C5074000000CB41D97C3B20000000CD272401CD03EA97AD64743D323032342D30332D3134CB41D97CA498000000CB41D97CA498000000CB41D97C8F80000000CD272E01CD03EB97AD64743D323032342D30332D3135CB41D97CF907000000CB41D97CF907000000CB41D97CE3E0000000CD273801CD03EC97AD64743D323032342D30332D3136CB41D97D4D76000000CB41D97D4D76000000CB41D97D3840000000CD274201CD03ED97AD64743D323032342D30332D3137CB41D97DA1E5000000CB41D97DA1E5000000CB41D97D8CA0000000CD274C01CD03EE97AD64743D323032342D30332D3138CB41D97DF654000000CB41D97DF654000000CB41D97DE100000000CD271001CD03E897AD64743D323032342D30332D3139CB41D97E4A78000000CB41D97E4A78000000CB41D97E3560000000CD271A01CD03E997AD64743D323032342D30332D3230CB41D97E9EE7000000CB41D97E9EE7000000CB41D97E89C0000000CD272401CD03EA97AD64743D323032342D30332D3231CB41D97EF356000000CB41D97EF356000000CB41D97EDE20000000CD272E01CD03EB97AD64743D323032342D30332D3232CB41D97F47C5000000CB41D97F47C5000000CB41D97F3280000000CD273801CD03EC97AD64743D323032342D30332D3233CB41D97F9C34000000CB41D97F9C34000000CB41D97F86E0000000CD274201CD03ED97AD64743D323032342D30332D3234CB41D97FF058000000CB41D97FF058000000CB41D97FDB40000000CD274C01CD03EE97AD64743D323032342D30332D3235CB41D98044C7000000CB41D98044C7000000CB41D9802FA0000000CD271001CD03E897AD64743D323032342D30332D3236CB41D9809936000000CB41D9809936000000CB41D9808400000000CD271A01CD03E997AD64743D323032342D30332D3237CB41D980EDA5000000CB41D980EDA5000000CB41D980D860000000CD272401CD03EA97AD64743D323032342D30332D3238CB41D9814214000000CB41D9814214000000CB41D9812CC0000000CD272E01CD03EB97AD64743D323032342D30332D3239CB41D9819638000000CB41D9819638000000CB41D9818120000000CD273801CD03EC97AD64743D323032342D30332D3330CB41D981EAA7000000CB41D981EAA7000000CB41D981D580000000CD274201CD03ED97AD64743D323032342D30332D3331CB41D9823F16000000CB41D9823F16000000CB41D98229E0000000CD274C01CD03EE97AD64743D323032342D30342D3031CB41D9829385000000CB41D9829385000000CB41D9827E40000000CD271001CD03E897AD64743D323032342D30342D3032CB41D982E7F4000000CB41D982E7F4000000CB41D982D2A0000000CD271A01CD03E997AD64743D323032342D30342D3033CB41D9833C18000000CB41D9833C18000000CB41D9832700000000CD272401CD03EA97AD64743D323032342D30342D3034CB41D9839087000000CB41D9839087000000CB41D9837B60000000CD272E01CD03EB97AD64743D323032342D30342D3035CB41D983E4F6000000CB41D983E4F6000000CB41D983CFC0000000CD273801CD03EC97AD64743D323032342D30342D3036CB41D9843965000000CB41D9843965000000CB41D9842420000000CD274201CD03ED97AD64743D323032342D30342D3037CB41D9848DD4000000CB41D9848DD4000000CB41D9847880000000CD274C01CD03EEA7636164656E636586A96672657175656E6379A56461696C79A5736C6F747391CB40D5360000000000A87765656B646179739700010203040506A6737072656164CB4057700000000000A56772616365CD0E10A36C6167CB40D5360000000000A7636F6C756D6E7382A26964A6626967696E74A6616D6F756E74A6646F75626C65B061636365707465645F636F6C756D6E7382A26964A6626967696E74A6616D6F756E74A6646F75626C65A47361696481A6766F6C756D6593A6706173736564B264743D323032342D30342D30372031303036A0');
INSERT INTO "dq_watches" VALUES('e24b252d4cbbb4f1e62edee7bf59c116','lake','dw.countries','lake','2024-04-07 12:00:00.000000',4,'static','static','','2023-06-13 06:00:00.000000',NULL,X'DE0009A96E616D657370616365A46C616B65A46E616D65AC64772E636F756E7472696573A6736F75726365A46C616B65A573696E6365CB41D984A2B0000000A86172726976616C739197AD64743D323032332D30362D3133CB41D9220178000000CB41D9220178000000CB41D921EC60000000CD271001CD03E8A7636164656E636581A96672657175656E6379A6737461746963A7636F6C756D6E7382A26964A6626967696E74A6616D6F756E74A6646F75626C65B061636365707465645F636F6C756D6E7382A26964A6626967696E74A6616D6F756E74A6646F75626C65A47361696481A6766F6C756D6593AB6E6F5F626173656C696E65B264743D323032332D30362D31332031303030A0');
INSERT INTO "dq_watches" VALUES('e72ec7aef6fb1ced4b8e21a6f90dbed9','lake','dw.<dq-markup a=''1''>"hush','lake','2024-04-07 12:00:00.000000',2,'unknown','unknown','',NULL,NULL,X'DE0006A96E616D657370616365A46C616B65A46E616D65B964772E3C64712D6D61726B757020613D2731273E2268757368A6736F75726365A46C616B65A573696E6365CB41D984A2B0000000A56572726F72B63C64712D6D61726B757020613D2731273E2268757368A47361696481A87265616461626C6593A56572726F72A0A0');
CREATE INDEX dq_audit_job ON dq_audit (dag_id, recorded_at);
CREATE INDEX dq_audit_time ON dq_audit (recorded_at);
CREATE INDEX dq_catalog_dag ON dq_catalog (dag_id);
CREATE INDEX dq_holds_task ON dq_holds (dag_id, run_id, task_id);
CREATE INDEX dq_incident_events_incident ON dq_incident_events (incident_id, at);
CREATE INDEX dq_incidents_cause ON dq_incidents (cause_id);
CREATE INDEX dq_incidents_check ON dq_incidents (check_key);
CREATE INDEX dq_incidents_dataset ON dq_incidents (dataset);
CREATE INDEX dq_incidents_family ON dq_incidents (family);
CREATE INDEX dq_incidents_opened ON dq_incidents (opened_at);
CREATE INDEX dq_incidents_resolved ON dq_incidents (resolved_at, opened_at);
CREATE INDEX dq_incidents_wake ON dq_incidents (wake_at);
CREATE INDEX dq_latest_level ON dq_latest (level, checked_at);
CREATE INDEX dq_latest_result ON dq_latest (result_id);
CREATE UNIQUE INDEX dq_managed_checks_name ON dq_managed_checks (dag_id, task_id, name_key);
CREATE INDEX dq_notices_due ON dq_notices (due_at);
CREATE INDEX dq_notices_incident ON dq_notices (incident_id);
CREATE INDEX dq_notices_topic ON dq_notices (topic, created_at);
CREATE INDEX dq_profiles_dataset ON dq_profiles (dataset, namespace, period);
CREATE INDEX dq_queue_check ON dq_queue (check_key, state);
CREATE INDEX dq_queue_opened ON dq_queue (opened_at);
CREATE INDEX dq_queue_state ON dq_queue (state, dag_id, dataset, namespace);
CREATE INDEX dq_results_blocks ON dq_results (subject_key, period) WHERE taken = 'block';
CREATE INDEX dq_results_check ON dq_results (check_key, period);
CREATE INDEX dq_results_dataset ON dq_results (dataset, period);
CREATE INDEX dq_results_family ON dq_results (family_key, period) WHERE family_key IS NOT NULL;
CREATE INDEX dq_results_series ON dq_results (series_key, period);
CREATE INDEX dq_results_time ON dq_results (recorded_at);
CREATE INDEX dq_results_verdict ON dq_results (verdict_id);
CREATE INDEX dq_standings_dag ON dq_standings (dag_id);
CREATE INDEX dq_standings_dataset ON dq_standings (dataset, namespace);
CREATE INDEX dq_steps_verdict ON dq_steps (verdict_id);
CREATE INDEX dq_stops_task ON dq_stops (dag_id, run_id, task_id);
CREATE INDEX dq_subscriptions_watch ON dq_subscriptions (watch_key);
CREATE INDEX dq_tallies_dag ON dq_tallies (dag_id, day);
CREATE INDEX dq_verdicts_run ON dq_verdicts (dag_id, run_id, task_id);
CREATE INDEX dq_verdicts_time ON dq_verdicts (dag_id, ended_at);
CREATE INDEX dq_watches_source ON dq_watches (source);
CREATE INDEX dq_watches_state ON dq_watches (state, name, namespace);
COMMIT;
