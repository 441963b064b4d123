BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE autotune_attempts (
	id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	test TEXT NOT NULL, 
	retry BOOLEAN NOT NULL, 
	failure TEXT, 
	reason TEXT, 
	complete BOOLEAN NOT NULL, 
	calls INTEGER NOT NULL, 
	latency_us DOUBLE, 
	card TEXT, 
	finished_at DATETIME, 
	figures JSON NOT NULL, 
	log TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id)
);
INSERT INTO "autotune_attempts" VALUES(1,1,'trial',0,NULL,NULL,1,2,5.34444444444444499708e+00,NULL,'2026-12-31 01:55:22.453864','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9999984273456899, "rel_l2": 0.0019572696451581983, "max_error": 0.0035402398164123233, "gate": null, "max_abs": 0.01951190370101763, "mean_abs": 0.001356513653951555, "misrounded": 1666, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.999998282131378, "rel_l2": 0.0020347523714688833, "max_error": 0.002848080771589524, "gate": null, "max_abs": 0.037264957923859754, "mean_abs": 0.000709405385608104, "misrounded": 1772, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 0), (0, 1), (0, 3), (1, 0), (1, 1), (1, 3)", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(2,2,'trial',0,NULL,NULL,1,2,5.34444444444444499708e+00,NULL,'2026-12-31 01:55:24.037980','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9999984273456899, "rel_l2": 0.0019572696451581983, "max_error": 0.0035402398164123233, "gate": null, "max_abs": 0.01951190370101763, "mean_abs": 0.001356513653951555, "misrounded": 1666, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.999998282131378, "rel_l2": 0.0020347523714688833, "max_error": 0.002848080771589524, "gate": null, "max_abs": 0.037264957923859754, "mean_abs": 0.000709405385608104, "misrounded": 1772, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 0), (0, 1), (0, 3), (1, 0), (1, 1), (1, 3)", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(3,3,'trial',0,NULL,NULL,1,2,5.1497777777777775654e+00,NULL,'2026-12-31 01:55:27.600366','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9999984273456899, "rel_l2": 0.0019572696451581983, "max_error": 0.0035402398164123233, "gate": null, "max_abs": 0.01951190370101763, "mean_abs": 0.001356513653951555, "misrounded": 1666, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 34, "pcc": 0.999998282475114, "rel_l2": 0.0020359060369943174, "max_error": 0.002848080771589524, "gate": null, "max_abs": 0.037264957923859754, "mean_abs": 0.0007114369368944812, "misrounded": 1791, "max_change": 0.0078125, "worst_at": "tiles (row, column) (0, 0), (0, 1), (0, 3), (1, 0), (1, 1), (1, 3)", "differing_at": "tiles (row, column) (1, 0), (1, 1), (1, 2), (1, 3)"}]',NULL);
INSERT INTO "autotune_attempts" VALUES(4,4,'trial',0,NULL,NULL,1,2,5.12400885590676757885e+00,NULL,'2026-12-31 01:55:30.415122','[{"inputs": "cancelling", "output": "out", "elements": 16384, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999857692749973, "rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655, "gate": null, "max_abs": 0.05354107590392232, "mean_abs": 0.006336150576362387, "misrounded": 11597, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999907339968758, "rel_l2": 0.004707239474513081, "max_error": 0.005274363583216911, "gate": null, "max_abs": 10.60122366528958, "mean_abs": 0.6244522725160546, "misrounded": 9795, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(5,5,'trial',0,NULL,NULL,1,2,4.97215889786423659302e+00,NULL,'2026-12-31 01:55:38.805355','[{"inputs": "cancelling", "output": "out", "elements": 16384, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999857692749973, "rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655, "gate": null, "max_abs": 0.05354107590392232, "mean_abs": 0.006336150576362387, "misrounded": 11597, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999907339968758, "rel_l2": 0.004707239474513081, "max_error": 0.005274363583216911, "gate": null, "max_abs": 10.60122366528958, "mean_abs": 0.6244522725160546, "misrounded": 9795, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(6,6,'trial',0,NULL,NULL,1,2,4.97215889786423659302e+00,NULL,'2026-12-31 01:55:44.055808','[{"inputs": "cancelling", "output": "out", "elements": 16384, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999857692749973, "rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655, "gate": null, "max_abs": 0.05354107590392232, "mean_abs": 0.006336150576362387, "misrounded": 11597, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999907339968758, "rel_l2": 0.004707239474513081, "max_error": 0.005274363583216911, "gate": null, "max_abs": 10.60122366528958, "mean_abs": 0.6244522725160546, "misrounded": 9795, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(7,7,'trial',0,NULL,NULL,1,2,9.36528402123456,NULL,'2026-12-31 01:55:48.827160','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998369236216637, "rel_l2": 0.02129537212201555, "max_error": 0.0220943452445575, "gate": null, "max_abs": 0.06731870816701113, "mean_abs": 0.0054717566725113916, "misrounded": 7606, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998351346141173, "rel_l2": 0.02065903328152808, "max_error": 0.02843823257059795, "gate": null, "max_abs": 4.829897811112971, "mean_abs": 0.03123096034917712, "misrounded": 7548, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 1), (1, 1), (2, 1), (3, 1)", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(8,8,'trial',0,NULL,NULL,1,2,8.6718876419584223214e+00,NULL,'2026-12-31 01:56:01.538533','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998369236216637, "rel_l2": 0.02129537212201555, "max_error": 0.0220943452445575, "gate": null, "max_abs": 0.06731870816701113, "mean_abs": 0.0054717566725113916, "misrounded": 7606, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998351346141173, "rel_l2": 0.02065903328152808, "max_error": 0.02843823257059795, "gate": null, "max_abs": 4.829897811112971, "mean_abs": 0.03123096034917712, "misrounded": 7548, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 1), (1, 1), (2, 1), (3, 1)", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(9,9,'trial',0,NULL,NULL,1,2,8.6718876419584223214e+00,NULL,'2026-12-31 01:56:14.894785','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998369236216637, "rel_l2": 0.02129537212201555, "max_error": 0.0220943452445575, "gate": null, "max_abs": 0.06731870816701113, "mean_abs": 0.0054717566725113916, "misrounded": 7606, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998351346141173, "rel_l2": 0.02065903328152808, "max_error": 0.02843823257059795, "gate": null, "max_abs": 4.829897811112971, "mean_abs": 0.03123096034917712, "misrounded": 7548, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 1), (1, 1), (2, 1), (3, 1)", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(10,10,'trial',0,NULL,NULL,1,2,NULL,NULL,'2026-12-31 01:56:18.154819','[{"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997774457411038, "rel_l2": 0.026452051951212044, "max_error": 0.03351050769966733, "gate": null, "max_abs": 0.015478993101959826, "mean_abs": 7.723267556260863e-05, "misrounded": 14969, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997668842895105, "rel_l2": 0.028170969294184833, "max_error": 0.03615422864137972, "gate": null, "max_abs": 0.021396677929866992, "mean_abs": 7.594536523193154e-05, "misrounded": 14949, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(11,11,'trial',0,NULL,NULL,1,2,NULL,NULL,'2026-12-31 01:56:25.344970','[{"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997774457411038, "rel_l2": 0.026452051951212044, "max_error": 0.03351050769966733, "gate": null, "max_abs": 0.015478993101959826, "mean_abs": 7.723267556260863e-05, "misrounded": 14969, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997668842895105, "rel_l2": 0.028170969294184833, "max_error": 0.03615422864137972, "gate": null, "max_abs": 0.021396677929866992, "mean_abs": 7.594536523193154e-05, "misrounded": 14949, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(12,12,'trial',0,NULL,NULL,1,0,5.30727081103896693994e+01,NULL,'2026-12-31 01:56:33.066220','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172032, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446, "gate": null, "max_abs": 0.022692795592092807, "mean_abs": 0.003448210248684337, "misrounded": 1416, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886176012, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494, "gate": null, "max_abs": 1.4395061547426167, "mean_abs": 0.15633894770048734, "misrounded": 1324, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(13,13,'trial',0,NULL,NULL,1,0,5.32456889637194947812e+01,NULL,'2026-12-31 01:56:33.129296','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172032, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446, "gate": null, "max_abs": 0.022692795592092807, "mean_abs": 0.003448210248684337, "misrounded": 1416, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886176012, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494, "gate": null, "max_abs": 1.4395061547426167, "mean_abs": 0.15633894770048734, "misrounded": 1324, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(14,14,'trial',0,NULL,NULL,1,0,5.40281820695616517031e+01,NULL,'2026-12-31 01:56:33.171207','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172032, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446, "gate": null, "max_abs": 0.022692795592092807, "mean_abs": 0.003448210248684337, "misrounded": 1416, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886176012, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494, "gate": null, "max_abs": 1.4395061547426167, "mean_abs": 0.15633894770048734, "misrounded": 1324, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(15,15,'trial',0,NULL,NULL,1,0,60.0,NULL,'2026-12-31 01:56:36.863877','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(16,16,'trial',0,NULL,NULL,1,0,50.0,NULL,'2026-12-31 01:56:36.910394','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(17,17,'trial',0,NULL,NULL,1,0,40.0,NULL,'2026-12-31 01:56:36.932646','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(18,18,'trial',0,NULL,NULL,1,64,9.9999999999999829468e+01,'host:0','2026-12-31 01:58:40.686887','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(19,19,'trial',0,NULL,NULL,0,0,NULL,'host:0','2026-12-31 01:58:40.960914','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 2048, "pcc": 0.9999984968766825, "rel_l2": 0.5000479867446898, "max_error": 0.501537200245952, "gate": null, "max_abs": 4.779296875, "mean_abs": 0.3166013069167093, "misrounded": 2048, "max_change": 4.75, "worst_at": "every tile", "differing_at": "every tile"}]',NULL);
INSERT INTO "autotune_attempts" VALUES(20,20,'trial',0,NULL,NULL,1,64,2.99999999999996447286e+01,'host:0','2026-12-31 01:58:41.074677','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(21,21,'trial',0,NULL,NULL,1,64,6.00000000000001563202e+01,'host:0','2026-12-31 01:58:41.158923','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(22,20,'soak',0,NULL,NULL,1,16,NULL,'host:0','2026-12-31 01:58:48.062012','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(23,22,'trial',0,NULL,NULL,1,64,1.60000000000000426321e+02,'host:0','2026-12-31 01:59:32.906002','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(24,23,'trial',0,NULL,NULL,1,64,1.60000000000000426321e+02,'host:0','2026-12-31 01:59:33.439839','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(25,24,'trial',0,NULL,NULL,1,64,4.00000000000001065814e+01,'host:0','2026-12-31 01:59:33.621998','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(26,25,'trial',0,NULL,NULL,1,64,8.00000000000002131628e+01,'host:0','2026-12-31 01:59:33.710238','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(27,24,'soak',0,NULL,NULL,1,16,NULL,'host:0','2026-12-31 01:59:46.455090','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(28,24,'model',0,'pruned','in the model: 1,024 of 1,024 elements have other bits (PCC 0.999887, relative error 7.96 at model.py:8)',0,1,NULL,'host:0','2026-12-31 02:00:07.445531','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(29,25,'soak',0,NULL,NULL,1,16,NULL,'host:0','2026-12-31 02:00:23.012322','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
CREATE TABLE autotune_checks (
	id INTEGER NOT NULL, 
	report JSON NOT NULL, 
	checked_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "autotune_checks" VALUES(1,'{"table": "tuned_configs.py", "command": "python model.py", "device": "card", "gate": "exact", "min_pcc": null, "verdict": "passed", "reason": "", "outputs": 1, "elements": 1024, "differing": 0, "pcc": 1.0, "rel_l2": 0.0, "runs": 10, "changed_calls": 1, "used": ["scale_32x32"], "unused": ["layer_norm_64x128", "linear_64x128x256", "own", "sdpa_2x64x64x64", "softmax_64x256"], "time": {"before_us": 160.0, "after_us": 80.0, "saving_us": 80.0, "saving_low_us": 80.0, "saving_high_us": 80.0, "pairs": 2}, "predicted_us": 80.0, "predicted_source": "measured", "culprits": [{"entries": ["scale_32x32"], "fault": "differs", "reason": "1,024 of 1,024 elements have other bits (PCC 0.999887, relative error 7.96 at model.py:8)"}], "pruned": ["scale_32x32"], "notes": []}','2026-12-31 02:01:10.332472');
CREATE TABLE autotune_discoveries (
	id INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	ops JSON NOT NULL, 
	found_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "autotune_discoveries" VALUES(1,'python block.py','[{"label": "sdpa 2x64x64x64", "function": "transformer.scaled_dot_product_attention", "calls": 1, "time_us": 9.36528402123456, "time_source": "estimated", "reason": null, "space": "sdpa_2x64x64x64", "sites": ["block.py:16"]}, {"label": "layer_norm 64x128", "function": "layer_norm", "calls": 1, "time_us": 5.344444444444445, "time_source": "estimated", "reason": null, "space": "layer_norm_64x128", "sites": ["block.py:14"]}, {"label": "linear 64x128x256", "function": "linear", "calls": 1, "time_us": 5.124008855906768, "time_source": "estimated", "reason": null, "space": "linear_64x128x256", "sites": ["block.py:15"]}, {"label": "softmax 64x256", "function": "softmax", "calls": 1, "time_us": null, "time_source": null, "reason": null, "space": "softmax_64x256", "sites": ["block.py:15"]}]','2026-12-31 01:53:48.181578');
INSERT INTO "autotune_discoveries" VALUES(2,'python model.py','[{"label": "scale 32x32", "function": "scale", "calls": 1, "time_us": null, "time_source": null, "reason": null, "space": "scale_32x32", "sites": ["model.py:8"]}]','2026-12-31 01:59:25.897912');
CREATE TABLE autotune_drift (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	card TEXT, 
	taken_at DATETIME NOT NULL, 
	latency_us DOUBLE NOT NULL, 
	clock_mhz INTEGER, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
INSERT INTO "autotune_drift" VALUES(1,7,'host:0','2026-12-31 01:58:40.820800',9.9999999999999829468e+01,NULL);
INSERT INTO "autotune_drift" VALUES(2,7,'host:0','2026-12-31 01:58:40.872816',9.9999999999999829468e+01,NULL);
INSERT INTO "autotune_drift" VALUES(3,7,'host:0','2026-12-31 01:58:40.917490',9.99999999999993889349e+01,NULL);
INSERT INTO "autotune_drift" VALUES(4,8,'host:0','2026-12-31 01:59:33.088109',1.60000000000000426321e+02,NULL);
INSERT INTO "autotune_drift" VALUES(5,8,'host:0','2026-12-31 01:59:33.213959',1.60000000000000426321e+02,NULL);
INSERT INTO "autotune_drift" VALUES(6,8,'host:0','2026-12-31 01:59:33.313544',1.60000000000000426321e+02,NULL);
CREATE TABLE autotune_finals (
	trial_id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	verdict TEXT NOT NULL, 
	samples INTEGER NOT NULL, 
	latency_us DOUBLE, 
	baseline_us DOUBLE, 
	speedup DOUBLE, 
	speedup_low DOUBLE, 
	speedup_high DOUBLE, 
	soaked_calls INTEGER NOT NULL, 
	card TEXT, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
INSERT INTO "autotune_finals" VALUES(18,7,'baseline',10,9.9999999999999332088e+01,9.9999999999999332088e+01,1.0,NULL,NULL,0,'host:0');
INSERT INTO "autotune_finals" VALUES(20,7,'winner',10,2.99999999999991366905e+01,9.9999999999999332088e+01,3.33333333333340720017e+00,3.33333333333332504366e+00,3.33333333333349202121e+00,16,'host:0');
INSERT INTO "autotune_finals" VALUES(21,7,'behind',8,5.99999999999998223643e+01,NULL,NULL,NULL,NULL,0,'host:0');
INSERT INTO "autotune_finals" VALUES(22,8,'baseline',10,1.59999999999999658944e+02,1.59999999999999658944e+02,1.0,NULL,NULL,0,'host:0');
INSERT INTO "autotune_finals" VALUES(23,8,'behind',8,1.60000000000000369487e+02,NULL,NULL,NULL,NULL,0,'host:0');
INSERT INTO "autotune_finals" VALUES(25,8,'winner',10,79.9999999999967,1.59999999999999658944e+02,2.0000000000000781597e+00,2.00000000000005,2.00000000000010658141e+00,16,'host:0');
CREATE TABLE autotune_owners (
	owner TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (owner)
);
CREATE TABLE autotune_probes (
	trial_id INTEGER NOT NULL, 
	probe TEXT NOT NULL, 
	latency_us DOUBLE, 
	reason TEXT, 
	PRIMARY KEY (trial_id, probe), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id)
);
CREATE TABLE autotune_proofs (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	code JSON, 
	gate TEXT NOT NULL, 
	min_pcc DOUBLE NOT NULL, 
	error_factor DOUBLE NOT NULL, 
	inputs JSON NOT NULL, 
	checks JSON NOT NULL, 
	entrants JSON NOT NULL, 
	soak_calls INTEGER NOT NULL, 
	soak_seconds DOUBLE, 
	soaked_calls INTEGER NOT NULL, 
	winner_id INTEGER NOT NULL, 
	drop_in_id INTEGER, 
	proved_at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
INSERT INTO "autotune_proofs" VALUES(1,7,'{"tuned": "65fe7f6ade38132e"}','exact',0.999,2.0,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]','[20, 21]',16,NULL,16,20,20,'2026-12-31 01:58:48.077998');
INSERT INTO "autotune_proofs" VALUES(2,8,'{"model": "5ff9facb8c3aab8b", "patched": "81e16013c8786aeb"}','exact',0.999,2.0,'["x"]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]','[23, 24, 25]',16,NULL,16,24,24,'2026-12-31 01:59:46.497043');
INSERT INTO "autotune_proofs" VALUES(3,8,'{"model": "5ff9facb8c3aab8b", "patched": "81e16013c8786aeb"}','exact',0.999,2.0,'["x"]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]','[23, 25]',16,NULL,16,25,25,'2026-12-31 02:00:23.362581');
CREATE TABLE autotune_studies (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	lineage TEXT NOT NULL, 
	space TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	device TEXT NOT NULL, 
	arch TEXT, 
	grid TEXT, 
	dispatch TEXT, 
	ttnn_version TEXT, 
	ttnn_build TEXT, 
	problem JSON NOT NULL, 
	inferred JSON NOT NULL, 
	setup JSON NOT NULL, 
	command JSON NOT NULL, 
	baseline_source TEXT, 
	latency_source TEXT NOT NULL, 
	checked_on TEXT, 
	calls INTEGER NOT NULL, 
	roofline_us DOUBLE, 
	bound TEXT, 
	gate TEXT NOT NULL, 
	min_pcc DOUBLE NOT NULL, 
	error_factor DOUBLE NOT NULL, 
	anchor JSON NOT NULL, 
	optuna_id INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	finals_owner TEXT, 
	baseline_key TEXT, 
	finals_at DATETIME, 
	winner_id INTEGER, 
	drop_in_id INTEGER, board TEXT, code JSON, call JSON, last_run JSON, owner TEXT, finals_trial_id INTEGER, repairing BOOLEAN DEFAULT 0 NOT NULL, state TEXT DEFAULT 'finished' NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name)
);
INSERT INTO "autotune_studies" VALUES(1,'layer_norm_64x128-sim-2351697dfb80','16c0a640608a','layer_norm_64x128','layer_norm_64x128','sim','blackhole','12x10','worker','0.76.0','743b06b7','{"op": "layer_norm", "batch": 1, "rows": 64, "width": 128, "eps": 1e-12, "weight": true, "bias": true, "residual": false, "keep_sum": false, "inplace": false, "in_dtype": "bfloat16", "residual_dtype": "same", "weight_dtype": "bfloat16", "in_memory": "dram", "out_memory": "same", "weight_memory": "dram", "weight_layout": "tile", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}','[]','{"space": "$FOLDER/discovered/layer_norm_64x128.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "f01c296ecbef52d8", "model_repo": "$FOLDER"}','["$FOLDER/discovered/layer_norm_64x128.py", "--device", "sim", "--gate", "exact"]','model','estimated','sim',1,8.33791348600508852584e-02,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.0020347523714688833, "max_error": 0.0035402398164123233}}',1,16,'2026-12-31 01:55:18.295664','2026-12-31 01:55:27.620023',NULL,'676caa2897280e43a1609058f582c43f',NULL,1,1,NULL,'{"sharded": "7ba608a60618eb7d", "interleaved": "eeab69e3bdc98895", "default": "be9d95458548f277"}','[{"key": {"function": "layer_norm", "arguments": {"input_tensor": {"shape": [64, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "weight": {"shape": [1, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "bias": {"shape": [1, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}}}, "positional": ["input_tensor"], "from_recipe": {"program_config": "layernorm", "compute_kernel_config": "compute"}, "fixed": {}}]','{"options": ["--drop-in", "--trials", "3"], "configs": null, "space_rules": ["accurate", 0.999, 2.0]}','host:45dbd7ff:4026531836/13032/39398/4d9746ae',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(2,'linear_64x128x256-sim-8a1d291d8f68','b624e4492278','linear_64x128x256','linear_64x128x256','sim','blackhole','12x10','worker','0.76.0','743b06b7','{"m": 64, "k": 128, "n": 256, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat16", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": false, "packer_acc": true, "approx": false}','[]','{"space": "$FOLDER/discovered/linear_64x128x256.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "0a2c5cfad005d598", "model_repo": "$FOLDER"}','["$FOLDER/discovered/linear_64x128x256.py", "--device", "sim", "--gate", "exact"]','model','estimated','sim',1,2.91826972010178098404e-01,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655}}',2,16,'2026-12-31 01:55:19.089012','2026-12-31 01:55:44.132460',NULL,'ef6fd8eb081c97f671fb54fcbb904251',NULL,5,5,NULL,'{"mcast2d": "382648e3eab65a23", "mcast1d_in0": "8558a39ff8928ac8", "mcast1d_in1": "5e550b4d49c0beea", "dram_sharded": "e2e63961570efabd", "reuse": "01f9b69ddd571adf", "minimal": "ad1fe192d0a0ce42", "default": "9fb7f066d3b5a778"}','[{"key": {"function": "linear", "arguments": {"input_tensor_a": {"shape": [64, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "input_tensor_b": {"shape": [128, 256], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "bias": {"shape": [1, 256], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}}}, "positional": ["input_tensor_a", "input_tensor_b"], "from_recipe": {"program_config": "matmul", "compute_kernel_config": "compute"}, "fixed": {}}]','{"options": ["--drop-in", "--trials", "3"], "configs": null, "space_rules": ["exact", 0.999, 2.0]}','host:45dbd7ff:4026531836/13032/39398/4d9746ae',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(3,'sdpa_2x64x64x64-sim-e43566d6918f','9ac684079088','sdpa_2x64x64x64','sdpa_2x64x64x64','sim','blackhole','12x10','worker','0.76.0','743b06b7','{"batch": 1, "heads": 2, "kv_heads": 0, "q_len": 64, "k_len": 64, "head_dim": 64, "used_rows": 0, "used_dim": 0, "scale": 0.0, "causal": true, "window": 0, "mask": "none", "q_dtype": "bfloat16", "k_dtype": "bfloat16", "v_dtype": "bfloat16", "mask_dtype": "bfloat16", "q_memory": "dram", "k_memory": "dram", "v_memory": "dram", "out_memory": "dram", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}','[]','{"space": "$FOLDER/discovered/sdpa_2x64x64x64.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "a718dcc0d768f35f", "model_repo": "$FOLDER"}','["$FOLDER/discovered/sdpa_2x64x64x64.py", "--device", "sim", "--gate", "exact"]','model','estimated','sim',1,1.66758269720101770516e-01,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.02129537212201555, "max_error": 0.02843823257059795}}',3,16,'2026-12-31 01:55:19.576174','2026-12-31 01:56:14.975902',NULL,'a4796c27a076e1f9b7d98d40b7d43e67',NULL,8,8,NULL,'{"prefill": "3d47a6d560af0694", "decode": "7bf1469eeda11570", "default": "ee22c4ce413fa880"}','[{"key": {"function": "transformer.scaled_dot_product_attention", "arguments": {"input_tensor_q": {"shape": [1, 2, 64, 64], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "input_tensor_k": {"shape": [1, 2, 64, 64], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "input_tensor_v": {"shape": [1, 2, 64, 64], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}}}, "positional": ["input_tensor_q", "input_tensor_k", "input_tensor_v"], "from_recipe": {"program_config": "attention", "compute_kernel_config": "compute"}, "fixed": {}}]','{"options": ["--drop-in", "--trials", "3"], "configs": null, "space_rules": ["accurate", 0.999, 2.0]}','host:45dbd7ff:4026531836/13032/39398/4d9746ae',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(4,'softmax_64x256-sim-14fa9e64ea2c','a845b5ce6f4d','softmax_64x256','softmax_64x256','sim','blackhole','12x10','worker','0.76.0','743b06b7','{"function": "softmax", "call": "c8e2e9f3e30a"}','[]','{"space": "$FOLDER/discovered/softmax_64x256.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "79178e065daa289f", "model_repo": "$FOLDER"}','["$FOLDER/discovered/softmax_64x256.py", "--device", "sim", "--gate", "exact"]','model','estimated','sim',1,NULL,NULL,'exact',0.999,2.0,'{"out": {"rel_l2": 0.028170969294184833, "max_error": 0.03615422864137972}}',4,14,'2026-12-31 01:55:20.005268','2026-12-31 01:56:25.416786',NULL,'8d3b310b5cfe216f3383e440c7eacd12',NULL,10,10,NULL,'{"model": "d3df6e76ded778f1", "patched": "d3df6e76ded778f1"}','[{"key": {"function": "softmax", "arguments": {"input_tensor": {"shape": [64, 256], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "dim": -1}}, "positional": ["input_tensor", "dim"]}]','{"options": ["--drop-in", "--trials", "3"], "configs": null, "space_rules": ["exact", 0.999, 2.0]}','host:45dbd7ff:4026531836/13032/39398/4d9746ae',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(5,'fc2-estimate-86e8431dcc4d','7c13971ee665','fc2','fc2','estimate','blackhole','12x10',NULL,NULL,NULL,'{"m": 192, "k": 5120, "n": 1280, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "l1", "weight_memory": "dram", "out_memory": "block", "bias": true, "bias_dtype": "bfloat16", "gelu_before": true, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": true}','[]','{"space": "fc2", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "0a2c5cfad005d598", "model_repo": "$FOLDER"}','["fc2", "--device", "estimate"]','inferred','estimated','emulation',32,1.77180661577608127292e+01,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.004518912496272443, "max_error": 0.007036912382755446}}',5,14,'2026-12-31 01:56:32.867732','2026-12-31 01:56:33.199358',NULL,'e676e939ce10aaf0c780fe5a09a3740c',NULL,12,12,NULL,'{"mcast2d": "81ec34ae2a44d1be", "mcast1d_in0": "5e141911c2c93b6a", "mcast1d_in1": "082599a74c0820df", "dram_sharded": "001873ddd1345631", "reuse": "60ef88df583b6de4", "minimal": "3f388a17e7e00ff5", "default": "11fb157930d050bd", "cmm": "8b285874d762d5a9"}',NULL,'{"options": ["--trials", "3"], "configs": 220654, "space_rules": ["exact", 0.999, 2.0]}','host:45dbd7ff:4026531836/14254/47152/f3c161c2',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(6,'sweep-replay-3d786257122c','3d786257122c','sweep','sweep','replay',NULL,NULL,NULL,NULL,NULL,'{}','[]','{}','["--replay", "sweep.csv"]','declared','replayed',NULL,1,NULL,NULL,'accurate',0.0,0.0,'{}',6,14,'2026-12-31 01:56:36.793460','2026-12-31 01:56:36.968180',NULL,'9b76358be5d581f03476a3bae6b0e7be',NULL,17,NULL,NULL,NULL,NULL,'{"options": [], "configs": 4, "space_rules": ["accurate", 0.0, 0.0]}','host:45dbd7ff:4026531836/14365/47857/1f3703b0',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(7,'own-card-d1214d395c62','8ad45f4b3fd4','own','own','card','blackhole','12x10','worker','0.0.fake','c7f856d4','{}','[]','{"space": "$FOLDER/own.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "2dcc3b75faf6562f", "model_repo": "$FOLDER"}','["$FOLDER/own.py", "--device", "card"]','declared','measured','card',10,NULL,NULL,'exact',0.999,2.0,'{"out": {"rel_l2": 0.0017455228405108627, "max_error": 0.003074400491904079}}',7,20,'2026-12-31 01:58:40.398748','2026-12-31 01:58:48.115938',NULL,'6e4c7bb0478ee205dfb24da7d43d982e','2026-12-31 01:58:48.077998',20,20,'host:0','{"tuned": "65fe7f6ade38132e"}',NULL,'{"options": ["--trials", "4", "--soak", "16"], "configs": 5, "space_rules": ["exact", 0.999, 2.0]}','host:45dbd7ff:4026531836/15118/59231/2695ea95',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(8,'scale_32x32-card-44e68e40fc54','d1b1488fe36b','scale_32x32','scale_32x32','card','blackhole','12x10','worker','0.0.fake','c7f856d4','{"function": "scale", "call": "229261fcf6f2"}','[]','{"space": "$FOLDER/tuned_configs_spaces/scale_32x32.py", "set": {}, "inputs": {"x": "$FOLDER/tuned_configs_spaces/scale_32x32.safetensors"}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "d373bd5376ae815e", "model_repo": "$FOLDER"}','["$FOLDER/tuned_configs_spaces/scale_32x32.py", "--device", "card", "--gate", "exact"]','model','measured','card',1,NULL,NULL,'exact',0.999,2.0,'{"out": {"rel_l2": 0.0016587680823927826, "max_error": 0.0027758501040942205}}',8,32,'2026-12-31 01:59:32.648596','2026-12-31 02:00:23.440021',NULL,'8d3b310b5cfe216f3383e440c7eacd12','2026-12-31 02:00:23.362581',25,25,'host:0','{"model": "5ff9facb8c3aab8b", "patched": "81e16013c8786aeb"}','[{"key": {"function": "scale", "arguments": {"x": {"shape": [32, 32], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "factor": 1.1, "compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": false}}}}, "positional": ["x"]}]','{"options": ["--drop-in", "--trials", "4", "--soak", "16", "--finals"], "configs": null, "space_rules": ["exact", 0.999, 2.0]}','host:45dbd7ff:4026531836/15142/61403/c2ea216d',NULL,0,'finished');
CREATE TABLE autotune_trials (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	variant TEXT NOT NULL, 
	is_baseline BOOLEAN NOT NULL, 
	status TEXT NOT NULL, 
	ranked BOOLEAN NOT NULL, 
	drop_in BOOLEAN NOT NULL, 
	latency_us DOUBLE, 
	spread_us DOUBLE, 
	score_us DOUBLE, 
	pcc DOUBLE, 
	rel_l2 DOUBLE, 
	max_error DOUBLE, 
	bit_identical BOOLEAN, 
	complete BOOLEAN NOT NULL, 
	failure TEXT, 
	card TEXT, 
	owner TEXT, 
	optuna_id INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	started_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	reason TEXT, 
	config JSON NOT NULL, 
	changes JSON NOT NULL, 
	recipe JSON NOT NULL, 
	figures JSON NOT NULL, 
	log TEXT, subject TEXT, ruled_out TEXT, unlisted JSON DEFAULT '[]' NOT NULL, checks JSON DEFAULT '["layout", "accuracy", "identity", "trace", "soak"]' NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
INSERT INTO "autotune_trials" VALUES(1,1,0,'676caa2897280e43a1609058f582c43f','default',1,'ok',1,1,5.34444444444444499708e+00,NULL,5.34444444444444499708e+00,0.999998282131378,2.03475237146888334599e-03,3.5402398164123233086e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',1,6,'2026-12-31 01:55:20.269610','2026-12-31 01:55:22.454870',NULL,'{"math_fidelity": "default", "fp32_dest_acc_en": true}','[]','{"layernorm": null, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9999984273456899, "rel_l2": 0.0019572696451581983, "max_error": 0.0035402398164123233, "gate": null, "max_abs": 0.01951190370101763, "mean_abs": 0.001356513653951555, "misrounded": 1666, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.999998282131378, "rel_l2": 0.0020347523714688833, "max_error": 0.002848080771589524, "gate": null, "max_abs": 0.037264957923859754, "mean_abs": 0.000709405385608104, "misrounded": 1772, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 0), (0, 1), (0, 3), (1, 0), (1, 1), (1, 3)", "differing_at": ""}]',NULL,'04f6ed0310e1',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(2,1,1,'75bbf9814b6909d081b531eb0a5b9ee6','interleaved',0,'ok',1,1,5.34444444444444499708e+00,NULL,5.34444444444444499708e+00,0.999998282131378,2.03475237146888334599e-03,3.5402398164123233086e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',2,8,'2026-12-31 01:55:22.580556','2026-12-31 01:55:24.038194',NULL,'{"legacy_reduction": false, "legacy_rsqrt": false, "math_fidelity": "default", "fp32_dest_acc_en": true}','[]','{"layernorm": {"ttnn": "LayerNormDefaultProgramConfig", "args": [], "kwargs": {}}, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9999984273456899, "rel_l2": 0.0019572696451581983, "max_error": 0.0035402398164123233, "gate": null, "max_abs": 0.01951190370101763, "mean_abs": 0.001356513653951555, "misrounded": 1666, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.999998282131378, "rel_l2": 0.0020347523714688833, "max_error": 0.002848080771589524, "gate": null, "max_abs": 0.037264957923859754, "mean_abs": 0.000709405385608104, "misrounded": 1772, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 0), (0, 1), (0, 3), (1, 0), (1, 1), (1, 3)", "differing_at": ""}]',NULL,'0d9ca65474d3',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(3,1,2,'f6eed66fd24cbf238f309cc139ed2378','interleaved',0,'not_identical',1,1,5.1497777777777775654e+00,NULL,5.1497777777777775654e+00,0.999998282475114,2.03590603699431741888e-03,3.5402398164123233086e-03,0,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',3,10,'2026-12-31 01:55:24.133386','2026-12-31 01:55:27.600587','34 of 8,192 elements of out differ from the baseline''s bits on the outlier inputs, in tiles (row, column) (1, 0), (1, 1), (1, 2), (1, 3)','{"legacy_reduction": true, "legacy_rsqrt": true, "math_fidelity": "default", "fp32_dest_acc_en": true}','[]','{"layernorm": {"ttnn": "LayerNormDefaultProgramConfig", "args": [], "kwargs": {"legacy_reduction": true, "legacy_rsqrt": true}}, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9999984273456899, "rel_l2": 0.0019572696451581983, "max_error": 0.0035402398164123233, "gate": null, "max_abs": 0.01951190370101763, "mean_abs": 0.001356513653951555, "misrounded": 1666, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 34, "pcc": 0.999998282475114, "rel_l2": 0.0020359060369943174, "max_error": 0.002848080771589524, "gate": null, "max_abs": 0.037264957923859754, "mean_abs": 0.0007114369368944812, "misrounded": 1791, "max_change": 0.0078125, "worst_at": "tiles (row, column) (0, 0), (0, 1), (0, 3), (1, 0), (1, 1), (1, 3)", "differing_at": "tiles (row, column) (1, 0), (1, 1), (1, 2), (1, 3)"}]',NULL,'ee4c6a3448fe',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(4,2,0,'ef6fd8eb081c97f671fb54fcbb904251','default',1,'ok',1,1,5.12400885590676757885e+00,NULL,5.12400885590676757885e+00,9.99985769274997271516e-01,5.55094884898607327655e-03,9.10091751345965503661e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',4,6,'2026-12-31 01:55:27.924398','2026-12-31 01:55:30.415332',NULL,'{"reshard": false, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": false, "math_fidelity": "HiFi2"}','[]','{"matmul": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}}','[{"inputs": "cancelling", "output": "out", "elements": 16384, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999857692749973, "rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655, "gate": null, "max_abs": 0.05354107590392232, "mean_abs": 0.006336150576362387, "misrounded": 11597, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999907339968758, "rel_l2": 0.004707239474513081, "max_error": 0.005274363583216911, "gate": null, "max_abs": 10.60122366528958, "mean_abs": 0.6244522725160546, "misrounded": 9795, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'937402042c44',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(5,2,1,'729d4eed389ecd8caedff0a83c89430f','mcast2d',0,'ok',1,1,4.97215889786423659302e+00,NULL,4.97215889786423659302e+00,9.99985769274997271516e-01,5.55094884898607327655e-03,9.10091751345965503661e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',5,8,'2026-12-31 01:55:30.869708','2026-12-31 01:55:38.805620',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 8, "grid_y": 1, "per_core_M": 2, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 2, "in0_block_w": 1, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 2, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [8, 1], "kwargs": {}}, "in0_block_w": 1, "out_subblock_h": 2, "out_subblock_w": 1, "per_core_M": 2, "per_core_N": 1, "out_block_h": 2, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}}','[{"inputs": "cancelling", "output": "out", "elements": 16384, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999857692749973, "rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655, "gate": null, "max_abs": 0.05354107590392232, "mean_abs": 0.006336150576362387, "misrounded": 11597, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999907339968758, "rel_l2": 0.004707239474513081, "max_error": 0.005274363583216911, "gate": null, "max_abs": 10.60122366528958, "mean_abs": 0.6244522725160546, "misrounded": 9795, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'eb02d2f091f1',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(6,2,2,'48a5d7c0741ae89cf1d22371e72b7bff','mcast1d_in0',0,'ok',1,1,4.97215889786423659302e+00,NULL,4.97215889786423659302e+00,9.99985769274997271516e-01,5.55094884898607327655e-03,9.10091751345965503661e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',6,10,'2026-12-31 01:55:38.926069','2026-12-31 01:55:44.056414',NULL,'{"fuse_batch": true, "grid_x": 12, "grid_y": 10, "per_core_M": 2, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 2, "in0_block_w": 1, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 2, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCast1DProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [12, 10], "kwargs": {}}, "in0_block_w": 1, "out_subblock_h": 2, "out_subblock_w": 1, "per_core_M": 2, "per_core_N": 1, "out_block_h": 2, "out_block_w": 1, "fuse_batch": true, "mcast_in0": true, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}}','[{"inputs": "cancelling", "output": "out", "elements": 16384, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999857692749973, "rel_l2": 0.005550948848986073, "max_error": 0.009100917513459655, "gate": null, "max_abs": 0.05354107590392232, "mean_abs": 0.006336150576362387, "misrounded": 11597, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9999907339968758, "rel_l2": 0.004707239474513081, "max_error": 0.005274363583216911, "gate": null, "max_abs": 10.60122366528958, "mean_abs": 0.6244522725160546, "misrounded": 9795, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'7159950e70d9',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(7,3,0,'a4796c27a076e1f9b7d98d40b7d43e67','default',1,'ok',1,1,9.36528402123456,NULL,9.36528402123456,9.99835134614117326812e-01,2.12953721220155503535e-02,2.84382325705979516206e-02,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',7,6,'2026-12-31 01:55:44.605113','2026-12-31 01:55:48.827494',NULL,'{"math_fidelity": "default", "fp32_dest_acc_en": false}','[]','{"attention": null, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998369236216637, "rel_l2": 0.02129537212201555, "max_error": 0.0220943452445575, "gate": null, "max_abs": 0.06731870816701113, "mean_abs": 0.0054717566725113916, "misrounded": 7606, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998351346141173, "rel_l2": 0.02065903328152808, "max_error": 0.02843823257059795, "gate": null, "max_abs": 4.829897811112971, "mean_abs": 0.03123096034917712, "misrounded": 7548, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 1), (1, 1), (2, 1), (3, 1)", "differing_at": ""}]',NULL,'877075c878c2',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(8,3,1,'f5d2b0cc7e5918b894837d996bf66d4b','prefill',0,'ok',1,1,8.6718876419584223214e+00,NULL,8.6718876419584223214e+00,9.99835134614117326812e-01,2.12953721220155503535e-02,2.84382325705979516206e-02,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',8,8,'2026-12-31 01:55:49.090438','2026-12-31 01:56:01.538778',NULL,'{"q_chunk_size": 64, "k_chunk_size": 32, "grid_x": 12, "grid_y": 10, "exp_approx_mode": true, "math_fidelity": "default", "fp32_dest_acc_en": false}','[]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [12, 10], "kwargs": {}}, "q_chunk_size": 64, "k_chunk_size": 32, "exp_approx_mode": true}}, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998369236216637, "rel_l2": 0.02129537212201555, "max_error": 0.0220943452445575, "gate": null, "max_abs": 0.06731870816701113, "mean_abs": 0.0054717566725113916, "misrounded": 7606, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998351346141173, "rel_l2": 0.02065903328152808, "max_error": 0.02843823257059795, "gate": null, "max_abs": 4.829897811112971, "mean_abs": 0.03123096034917712, "misrounded": 7548, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 1), (1, 1), (2, 1), (3, 1)", "differing_at": ""}]',NULL,'73bf699ad21d',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(9,3,2,'853a59b167ea1814ff24d9042361c160','prefill',0,'ok',1,1,8.6718876419584223214e+00,NULL,8.6718876419584223214e+00,9.99835134614117326812e-01,2.12953721220155503535e-02,2.84382325705979516206e-02,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',9,10,'2026-12-31 01:56:01.852072','2026-12-31 01:56:14.895061',NULL,'{"q_chunk_size": 64, "k_chunk_size": 32, "grid_x": 8, "grid_y": 1, "exp_approx_mode": true, "math_fidelity": "default", "fp32_dest_acc_en": false}','[]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [8, 1], "kwargs": {}}, "q_chunk_size": 64, "k_chunk_size": 32, "exp_approx_mode": true}}, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998369236216637, "rel_l2": 0.02129537212201555, "max_error": 0.0220943452445575, "gate": null, "max_abs": 0.06731870816701113, "mean_abs": 0.0054717566725113916, "misrounded": 7606, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 8192, "differing": 0, "pcc": 0.9998351346141173, "rel_l2": 0.02065903328152808, "max_error": 0.02843823257059795, "gate": null, "max_abs": 4.829897811112971, "mean_abs": 0.03123096034917712, "misrounded": 7548, "max_change": 0.0, "worst_at": "tiles (row, column) (0, 1), (1, 1), (2, 1), (3, 1)", "differing_at": ""}]',NULL,'9b84ad6c1f19',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(10,4,0,'8d3b310b5cfe216f3383e440c7eacd12','model',1,'ok',1,1,NULL,NULL,NULL,9.99766884289510548988e-01,2.81709692941848333092e-02,3.61542286413797167576e-02,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',10,6,'2026-12-31 01:56:15.279326','2026-12-31 01:56:18.155243',NULL,'{}','[]','{"keywords": {}}','[{"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997774457411038, "rel_l2": 0.026452051951212044, "max_error": 0.03351050769966733, "gate": null, "max_abs": 0.015478993101959826, "mean_abs": 7.723267556260863e-05, "misrounded": 14969, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997668842895105, "rel_l2": 0.028170969294184833, "max_error": 0.03615422864137972, "gate": null, "max_abs": 0.021396677929866992, "mean_abs": 7.594536523193154e-05, "misrounded": 14949, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}]',NULL,'7d83c0fae680',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(11,4,1,'1267ce54fe1ff862f70d41a4179fefdb','patched',0,'ok',1,1,NULL,NULL,NULL,9.99766884289510548988e-01,2.81709692941848333092e-02,3.61542286413797167576e-02,1,1,NULL,NULL,'host:45dbd7ff:4026531836/13032/39398/4d9746ae',11,8,'2026-12-31 01:56:18.278912','2026-12-31 01:56:25.345296',NULL,'{"math_fidelity": "HiFi4", "fp32_dest_acc_en": false, "math_approx_mode": true, "packer_l1_acc": false, "dst_full_sync_en": true}','[]','{"keywords": {"compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": true, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": true, "throttle_level": {"ttnn": "ThrottleLevel.NO_THROTTLE"}}}}}','[{"inputs": "normal", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997774457411038, "rel_l2": 0.026452051951212044, "max_error": 0.03351050769966733, "gate": null, "max_abs": 0.015478993101959826, "mean_abs": 7.723267556260863e-05, "misrounded": 14969, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 16384, "differing": 0, "pcc": 0.9997668842895105, "rel_l2": 0.028170969294184833, "max_error": 0.03615422864137972, "gate": null, "max_abs": 0.021396677929866992, "mean_abs": 7.594536523193154e-05, "misrounded": 14949, "max_change": 0.0, "worst_at": "14 of 16 tiles, in rows 0-1 and columns 0-7", "differing_at": ""}]',NULL,'20767ec5ce74',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(12,5,0,'e676e939ce10aaf0c780fe5a09a3740c','mcast2d',1,'ok',1,1,5.30727081103896693994e+01,NULL,5.30727081103896693994e+01,9.99993838317203231902e-01,4.51891249627244320774e-03,7.03691238275544559549e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/14254/47152/f3c161c2',12,6,'2026-12-31 01:56:32.964816','2026-12-31 01:56:33.068383',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 10, "grid_y": 6, "per_core_M": 1, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 1, "in0_block_w": 16, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 4, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "in0_block_w": 16, "out_subblock_h": 1, "out_subblock_w": 4, "per_core_M": 1, "per_core_N": 4, "out_block_h": 1, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172032, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446, "gate": null, "max_abs": 0.022692795592092807, "mean_abs": 0.003448210248684337, "misrounded": 1416, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886176012, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494, "gate": null, "max_abs": 1.4395061547426167, "mean_abs": 0.15633894770048734, "misrounded": 1324, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(13,5,1,'c13d0af6cbf5a768bbec1b192044b5d3','mcast2d',0,'ok',1,1,5.32456889637194947812e+01,NULL,5.32456889637194947812e+01,9.99993838317203231902e-01,4.51891249627244320774e-03,7.03691238275544559549e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/14254/47152/f3c161c2',13,8,'2026-12-31 01:56:33.110089','2026-12-31 01:56:33.129536',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 10, "grid_y": 6, "per_core_M": 1, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 1, "in0_block_w": 16, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 2, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "in0_block_w": 16, "out_subblock_h": 1, "out_subblock_w": 2, "per_core_M": 1, "per_core_N": 4, "out_block_h": 1, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172032, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446, "gate": null, "max_abs": 0.022692795592092807, "mean_abs": 0.003448210248684337, "misrounded": 1416, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886176012, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494, "gate": null, "max_abs": 1.4395061547426167, "mean_abs": 0.15633894770048734, "misrounded": 1324, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(14,5,2,'2628498ed4e036f67a8becb7eb4f07d3','mcast2d',0,'ok',1,1,5.40281820695616517031e+01,NULL,5.40281820695616517031e+01,9.99993838317203231902e-01,4.51891249627244320774e-03,7.03691238275544559549e-03,1,1,NULL,NULL,'host:45dbd7ff:4026531836/14254/47152/f3c161c2',14,10,'2026-12-31 01:56:33.150007','2026-12-31 01:56:33.171867',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 10, "grid_y": 6, "per_core_M": 1, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 1, "in0_block_w": 16, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "in0_block_w": 16, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 4, "out_block_h": 1, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172032, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446, "gate": null, "max_abs": 0.022692795592092807, "mean_abs": 0.003448210248684337, "misrounded": 1416, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886176012, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494, "gate": null, "max_abs": 1.4395061547426167, "mean_abs": 0.15633894770048734, "misrounded": 1324, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null, "gate": null, "max_abs": null, "mean_abs": null, "misrounded": null, "max_change": 0.0, "worst_at": "", "differing_at": ""}]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(15,6,0,'9b76358be5d581f03476a3bae6b0e7be','tiled',1,'ok',1,0,60.0,NULL,60.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'host:45dbd7ff:4026531836/14365/47857/1f3703b0',15,6,'2026-12-31 01:56:36.836757','2026-12-31 01:56:36.865213',NULL,'{"block": 1}','[]','{}','[]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(16,6,1,'c54820dceb801bcd3b4f2fd5339869cd','tiled',0,'ok',1,0,50.0,NULL,50.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'host:45dbd7ff:4026531836/14365/47857/1f3703b0',16,8,'2026-12-31 01:56:36.898636','2026-12-31 01:56:36.910564',NULL,'{"block": 2}','[]','{}','[]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(17,6,2,'d5987955ff91f2e6f88d5e776634bfdf','tiled',0,'ok',1,0,40.0,NULL,40.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'host:45dbd7ff:4026531836/14365/47857/1f3703b0',17,10,'2026-12-31 01:56:36.922793','2026-12-31 01:56:36.932808',NULL,'{"block": 8}','[]','{}','[]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(18,7,0,'6e4c7bb0478ee205dfb24da7d43d982e','tuned',1,'ok',1,1,9.9999999999999829468e+01,0.0,9.9999999999999829468e+01,9.99998496876682518852e-01,1.74552284051086273493e-03,3.07440049190407880402e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15118/59231/2695ea95',18,6,'2026-12-31 01:58:40.545799','2026-12-31 01:58:40.692990',NULL,'{"us": 100}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 100}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'f4ea7be13ec8',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(19,7,1,'64bd6b03bf1e188cd61812b912091b18','tuned',0,'inaccurate',1,1,NULL,NULL,NULL,9.99998496876682518852e-01,5.00047986744689754168e-01,0.501537200245952,0,0,NULL,'host:0','host:45dbd7ff:4026531836/15118/59231/2695ea95',19,8,'2026-12-31 01:58:40.925097','2026-12-31 01:58:40.961300','relative L2 error 0.5 is above 0.00349 for out on the normal inputs; it is worst in every tile','{"us": 20}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 20}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 2048, "pcc": 0.9999984968766825, "rel_l2": 0.5000479867446898, "max_error": 0.501537200245952, "gate": null, "max_abs": 4.779296875, "mean_abs": 0.3166013069167093, "misrounded": 2048, "max_change": 4.75, "worst_at": "every tile", "differing_at": "every tile"}]',NULL,'cc2ec8a821f9',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(20,7,2,'9d786246f78ea7f0ae31d2e7c97a77b1','tuned',0,'ok',1,1,2.99999999999996447286e+01,0.0,2.99999999999996447286e+01,9.99998496876682518852e-01,1.74552284051086273493e-03,3.07440049190407880402e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15118/59231/2695ea95',20,16,'2026-12-31 01:58:40.983858','2026-12-31 01:58:41.075076',NULL,'{"us": 30}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 30}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'d10b351194ca',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(21,7,3,'0aace73ddd8988bbcde55f67fa5b1a9d','tuned',0,'ok',1,1,6.00000000000001563202e+01,0.0,6.00000000000001563202e+01,9.99998496876682518852e-01,1.74552284051086273493e-03,3.07440049190407880402e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15118/59231/2695ea95',21,12,'2026-12-31 01:58:41.105527','2026-12-31 01:58:41.159212',NULL,'{"us": 60}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 60}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766825, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079, "gate": null, "max_abs": 0.029296875, "mean_abs": 0.0008894195525499526, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826618, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177, "gate": null, "max_abs": 0.8046875, "mean_abs": 0.004490001578687952, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'86d86aa566e0',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(22,8,0,'8d3b310b5cfe216f3383e440c7eacd12','model',1,'ok',1,1,1.60000000000000426321e+02,1.13686837721616029739e-13,1.60000000000000426321e+02,9.99998667295135645893e-01,1.65876808239278261854e-03,2.77585010409422050167e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15142/61403/4648768d',22,6,'2026-12-31 01:59:32.785226','2026-12-31 01:59:32.907249',NULL,'{}','[]','{"keywords": {}}','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'175bc6e25d02',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(23,8,1,'cb33dff81e1b5264472f26db718b51cc','patched',0,'ok',1,1,1.60000000000000426321e+02,0.0,1.60000000000000426321e+02,9.99998667295135645893e-01,1.65876808239278261854e-03,2.77585010409422050167e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15142/61403/4648768d',23,8,'2026-12-31 01:59:33.322831','2026-12-31 01:59:33.440102',NULL,'{"math_fidelity": "HiFi4", "fp32_dest_acc_en": false, "math_approx_mode": false, "packer_l1_acc": false, "dst_full_sync_en": false, "cores": 1}','[]','{"keywords": {"compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": false}}, "cores": 1}}','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'b1e8b3e4c36d',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(24,8,2,'ef3839e53fa1ed47609b97e98eb564d3','patched',0,'pruned',1,1,4.00000000000001065814e+01,0.0,4.00000000000001065814e+01,9.99998667295135645893e-01,1.65876808239278261854e-03,2.77585010409422050167e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15142/61403/4648768d',24,21,'2026-12-31 01:59:33.496888','2026-12-31 01:59:33.622220','in the model: 1,024 of 1,024 elements have other bits (PCC 0.999887, relative error 7.96 at model.py:8)','{"math_fidelity": "HiFi4", "fp32_dest_acc_en": false, "math_approx_mode": false, "packer_l1_acc": false, "dst_full_sync_en": false, "cores": 4}','[]','{"keywords": {"compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": false}}, "cores": 4}}','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'80a51999f853',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(25,8,3,'cc3554fd1bfb72d1b20b99dd5f979272','patched',0,'ok',1,1,8.00000000000002131628e+01,0.0,8.00000000000002131628e+01,9.99998667295135645893e-01,1.65876808239278261854e-03,2.77585010409422050167e-03,1,1,NULL,'host:0','host:45dbd7ff:4026531836/15142/61403/4648768d',25,27,'2026-12-31 01:59:33.657872','2026-12-31 01:59:33.710507',NULL,'{"math_fidelity": "HiFi4", "fp32_dest_acc_en": false, "math_approx_mode": false, "packer_l1_acc": false, "dst_full_sync_en": false, "cores": 2}','[]','{"keywords": {"compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": false}}, "cores": 2}}','[{"inputs": "real", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "normal", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999986672951356, "rel_l2": 0.0016359526367428102, "max_error": 0.0027758501040942205, "gate": null, "max_abs": 0.01249999999999929, "mean_abs": 0.0012433968484401715, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 1024, "differing": 0, "pcc": 0.9999989302301726, "rel_l2": 0.0016587680823927826, "max_error": 0.001289490651192797, "gate": null, "max_abs": 0.4000000000000057, "mean_abs": 0.007659640815109141, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,'e7eeeec6a5dd',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
CREATE TABLE autotune_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT autotune_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "autotune_version" VALUES('0002');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'layer_norm_64x128-sim-2351697dfb80');
INSERT INTO "studies" VALUES(2,'linear_64x128x256-sim-8a1d291d8f68');
INSERT INTO "studies" VALUES(3,'sdpa_2x64x64x64-sim-e43566d6918f');
INSERT INTO "studies" VALUES(4,'softmax_64x256-sim-14fa9e64ea2c');
INSERT INTO "studies" VALUES(5,'fc2-estimate-86e8431dcc4d');
INSERT INTO "studies" VALUES(6,'sweep-replay-3d786257122c');
INSERT INTO "studies" VALUES(7,'own-card-d1214d395c62');
INSERT INTO "studies" VALUES(8,'scale_32x32-card-44e68e40fc54');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MINIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MINIMIZE',3,0);
INSERT INTO "study_directions" VALUES(4,'MINIMIZE',4,0);
INSERT INTO "study_directions" VALUES(5,'MINIMIZE',5,0);
INSERT INTO "study_directions" VALUES(6,'MINIMIZE',6,0);
INSERT INTO "study_directions" VALUES(7,'MINIMIZE',7,0);
INSERT INTO "study_directions" VALUES(8,'MINIMIZE',8,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(2,2,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(3,3,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(4,4,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(5,5,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(6,6,'study:metric_names','["replayed latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(7,7,'study:metric_names','["measured latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(8,8,'study:metric_names','["measured latency (us)"]');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'space','"layer_norm_64x128"');
INSERT INTO "study_user_attributes" VALUES(2,1,'device','"sim"');
INSERT INTO "study_user_attributes" VALUES(3,1,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(4,1,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(5,1,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(6,1,'problem','{"op": "layer_norm", "batch": 1, "rows": 64, "width": 128, "eps": 1e-12, "weight": true, "bias": true, "residual": false, "keep_sum": false, "inplace": false, "in_dtype": "bfloat16", "residual_dtype": "same", "weight_dtype": "bfloat16", "in_memory": "dram", "out_memory": "same", "weight_memory": "dram", "weight_layout": "tile", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(7,2,'space','"linear_64x128x256"');
INSERT INTO "study_user_attributes" VALUES(8,2,'device','"sim"');
INSERT INTO "study_user_attributes" VALUES(9,2,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(10,2,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(11,2,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(12,2,'problem','{"m": 64, "k": 128, "n": 256, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat16", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": false, "packer_acc": true, "approx": false}');
INSERT INTO "study_user_attributes" VALUES(13,3,'space','"sdpa_2x64x64x64"');
INSERT INTO "study_user_attributes" VALUES(14,3,'device','"sim"');
INSERT INTO "study_user_attributes" VALUES(15,3,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(16,3,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(17,3,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(18,3,'problem','{"batch": 1, "heads": 2, "kv_heads": 0, "q_len": 64, "k_len": 64, "head_dim": 64, "used_rows": 0, "used_dim": 0, "scale": 0.0, "causal": true, "window": 0, "mask": "none", "q_dtype": "bfloat16", "k_dtype": "bfloat16", "v_dtype": "bfloat16", "mask_dtype": "bfloat16", "q_memory": "dram", "k_memory": "dram", "v_memory": "dram", "out_memory": "dram", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(19,4,'space','"softmax_64x256"');
INSERT INTO "study_user_attributes" VALUES(20,4,'device','"sim"');
INSERT INTO "study_user_attributes" VALUES(21,4,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(22,4,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(23,4,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(24,4,'problem','{"function": "softmax", "call": "c8e2e9f3e30a"}');
INSERT INTO "study_user_attributes" VALUES(25,5,'space','"fc2"');
INSERT INTO "study_user_attributes" VALUES(26,5,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(27,5,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(28,5,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(29,5,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(30,5,'problem','{"m": 192, "k": 5120, "n": 1280, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "l1", "weight_memory": "dram", "out_memory": "block", "bias": true, "bias_dtype": "bfloat16", "gelu_before": true, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(31,6,'space','"sweep"');
INSERT INTO "study_user_attributes" VALUES(32,6,'device','"replay"');
INSERT INTO "study_user_attributes" VALUES(33,6,'latency_source','"replayed"');
INSERT INTO "study_user_attributes" VALUES(34,6,'arch','null');
INSERT INTO "study_user_attributes" VALUES(35,6,'grid','null');
INSERT INTO "study_user_attributes" VALUES(36,6,'problem','{}');
INSERT INTO "study_user_attributes" VALUES(37,7,'space','"own"');
INSERT INTO "study_user_attributes" VALUES(38,7,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(39,7,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(40,7,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(41,7,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(42,7,'problem','{}');
INSERT INTO "study_user_attributes" VALUES(43,8,'space','"scale_32x32"');
INSERT INTO "study_user_attributes" VALUES(44,8,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(45,8,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(46,8,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(47,8,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(48,8,'problem','{"function": "scale", "call": "229261fcf6f2"}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(2,1,'math_fidelity',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(3,1,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(4,2,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(5,2,'legacy_reduction',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(6,2,'legacy_rsqrt',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(7,2,'math_fidelity',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(8,2,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(9,3,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(10,3,'legacy_reduction',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(11,3,'legacy_rsqrt',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(12,3,'math_fidelity',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(13,3,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(14,4,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(15,4,'reshard',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(16,4,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(17,4,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(18,4,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(19,4,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(20,5,'variant',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(21,5,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(22,5,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(23,5,'grid_x',8.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(24,5,'grid_y',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(25,5,'per_core_M',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(26,5,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(27,5,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(28,5,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(29,5,'out_block_h',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(30,5,'in0_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(31,5,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(32,5,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(33,5,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(34,5,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(35,5,'out_subblock_h',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(36,5,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(37,6,'variant',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(38,6,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(39,6,'grid_x',12.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(40,6,'grid_y',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(41,6,'per_core_M',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(42,6,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(43,6,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(44,6,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(45,6,'out_block_h',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(46,6,'in0_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(47,6,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(48,6,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(49,6,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(50,6,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(51,6,'out_subblock_h',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(52,6,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(53,7,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(54,7,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(55,7,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(56,8,'variant',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(57,8,'q_chunk_size',64.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(58,8,'k_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(59,8,'grid_x',12.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(60,8,'grid_y',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(61,8,'exp_approx_mode',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(62,8,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(63,8,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(64,9,'variant',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(65,9,'q_chunk_size',64.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(66,9,'k_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(67,9,'grid_x',8.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(68,9,'grid_y',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(69,9,'exp_approx_mode',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(70,9,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(71,9,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(72,10,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["model", "patched"]}}');
INSERT INTO "trial_params" VALUES(73,11,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["model", "patched"]}}');
INSERT INTO "trial_params" VALUES(74,11,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(75,11,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(76,11,'math_approx_mode',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(77,11,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(78,11,'dst_full_sync_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(79,12,'variant',5.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["cmm", "default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(80,12,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(81,12,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(82,12,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(83,12,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(84,12,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(85,12,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(86,12,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(87,12,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(88,12,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(89,12,'in0_block_w',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 160}}');
INSERT INTO "trial_params" VALUES(90,12,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(91,12,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(92,12,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(93,12,'out_subblock_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(94,12,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(95,12,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(96,13,'variant',5.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["cmm", "default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(97,13,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(98,13,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(99,13,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(100,13,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(101,13,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(102,13,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(103,13,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(104,13,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(105,13,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(106,13,'in0_block_w',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 160}}');
INSERT INTO "trial_params" VALUES(107,13,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(108,13,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(109,13,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(110,13,'out_subblock_w',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(111,13,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(112,13,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(113,14,'variant',5.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["cmm", "default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(114,14,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(115,14,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(116,14,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(117,14,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(118,14,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(119,14,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(120,14,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(121,14,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(122,14,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(123,14,'in0_block_w',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 160}}');
INSERT INTO "trial_params" VALUES(124,14,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(125,14,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(126,14,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(127,14,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(128,14,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(129,14,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(130,15,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tiled"]}}');
INSERT INTO "trial_params" VALUES(131,15,'block',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(132,16,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tiled"]}}');
INSERT INTO "trial_params" VALUES(133,16,'block',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(134,17,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tiled"]}}');
INSERT INTO "trial_params" VALUES(135,17,'block',8.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(136,18,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(137,18,'us',100.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(138,19,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(139,19,'us',20.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(140,20,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(141,20,'us',30.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(142,21,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(143,21,'us',60.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(144,22,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["model", "patched"]}}');
INSERT INTO "trial_params" VALUES(145,23,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["model", "patched"]}}');
INSERT INTO "trial_params" VALUES(146,23,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(147,23,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(148,23,'math_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(149,23,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(150,23,'dst_full_sync_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(151,23,'cores',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(152,24,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["model", "patched"]}}');
INSERT INTO "trial_params" VALUES(153,24,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(154,24,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(155,24,'math_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(156,24,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(157,24,'dst_full_sync_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(158,24,'cores',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(159,25,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["model", "patched"]}}');
INSERT INTO "trial_params" VALUES(160,25,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(161,25,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(162,25,'math_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(163,25,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(164,25,'dst_full_sync_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(165,25,'cores',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(2,2,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(3,3,'status','"not_identical: 34 of 8,192 elements of out differ from the baseline''s bits on the outlier inputs, in tiles (row, column) (1, 0), (1, 1), (1, 2), (1, 3)"');
INSERT INTO "trial_user_attributes" VALUES(4,4,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(5,5,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(6,6,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(7,7,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(8,8,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(9,9,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(10,10,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(11,11,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(12,12,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(13,13,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(14,14,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(15,15,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(16,16,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(17,17,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(18,18,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(19,19,'status','"inaccurate: relative L2 error 0.5 is above 0.00349 for out on the normal inputs; it is worst in every tile"');
INSERT INTO "trial_user_attributes" VALUES(20,20,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(21,21,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(22,22,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(23,23,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(24,24,'status','"pruned: in the model: 1,024 of 1,024 elements have other bits (PCC 0.999887, relative error 7.96 at model.py:8)"');
INSERT INTO "trial_user_attributes" VALUES(25,25,'status','"ok"');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,5.34444444444444499708e+00,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,5.34444444444444499708e+00,'FINITE');
INSERT INTO "trial_values" VALUES(3,4,0,5.12400885590676757885e+00,'FINITE');
INSERT INTO "trial_values" VALUES(4,5,0,4.97215889786423659302e+00,'FINITE');
INSERT INTO "trial_values" VALUES(5,6,0,4.97215889786423659302e+00,'FINITE');
INSERT INTO "trial_values" VALUES(6,7,0,9.36528402123456,'FINITE');
INSERT INTO "trial_values" VALUES(7,8,0,8.6718876419584223214e+00,'FINITE');
INSERT INTO "trial_values" VALUES(8,9,0,8.6718876419584223214e+00,'FINITE');
INSERT INTO "trial_values" VALUES(9,12,0,5.30727081103896693994e+01,'FINITE');
INSERT INTO "trial_values" VALUES(10,13,0,5.32456889637194947812e+01,'FINITE');
INSERT INTO "trial_values" VALUES(11,14,0,5.40281820695616517031e+01,'FINITE');
INSERT INTO "trial_values" VALUES(12,15,0,60.0,'FINITE');
INSERT INTO "trial_values" VALUES(13,16,0,50.0,'FINITE');
INSERT INTO "trial_values" VALUES(14,17,0,40.0,'FINITE');
INSERT INTO "trial_values" VALUES(15,18,0,9.9999999999999829468e+01,'FINITE');
INSERT INTO "trial_values" VALUES(16,20,0,2.99999999999996447286e+01,'FINITE');
INSERT INTO "trial_values" VALUES(17,21,0,6.00000000000001563202e+01,'FINITE');
INSERT INTO "trial_values" VALUES(18,22,0,1.60000000000000426321e+02,'FINITE');
INSERT INTO "trial_values" VALUES(19,23,0,1.60000000000000426321e+02,'FINITE');
INSERT INTO "trial_values" VALUES(21,25,0,8.00000000000002131628e+01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-31 01:55:20.274017','2026-12-31 01:55:22.463178');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2026-12-31 01:55:22.584204','2026-12-31 01:55:24.045816');
INSERT INTO "trials" VALUES(3,2,1,'PRUNED','2026-12-31 01:55:24.136286','2026-12-31 01:55:27.603440');
INSERT INTO "trials" VALUES(4,0,2,'COMPLETE','2026-12-31 01:55:27.927098','2026-12-31 01:55:30.421507');
INSERT INTO "trials" VALUES(5,1,2,'COMPLETE','2026-12-31 01:55:30.873452','2026-12-31 01:55:38.810751');
INSERT INTO "trials" VALUES(6,2,2,'COMPLETE','2026-12-31 01:55:38.935355','2026-12-31 01:55:44.067478');
INSERT INTO "trials" VALUES(7,0,3,'COMPLETE','2026-12-31 01:55:44.612879','2026-12-31 01:55:48.840590');
INSERT INTO "trials" VALUES(8,1,3,'COMPLETE','2026-12-31 01:55:49.098020','2026-12-31 01:56:01.570517');
INSERT INTO "trials" VALUES(9,2,3,'COMPLETE','2026-12-31 01:56:01.862157','2026-12-31 01:56:14.912711');
INSERT INTO "trials" VALUES(10,0,4,'PRUNED','2026-12-31 01:56:15.282849','2026-12-31 01:56:18.164671');
INSERT INTO "trials" VALUES(11,1,4,'PRUNED','2026-12-31 01:56:18.298707','2026-12-31 01:56:25.353256');
INSERT INTO "trials" VALUES(12,0,5,'COMPLETE','2026-12-31 01:56:32.974418','2026-12-31 01:56:33.089858');
INSERT INTO "trials" VALUES(13,1,5,'COMPLETE','2026-12-31 01:56:33.116853','2026-12-31 01:56:33.135545');
INSERT INTO "trials" VALUES(14,2,5,'COMPLETE','2026-12-31 01:56:33.155316','2026-12-31 01:56:33.177781');
INSERT INTO "trials" VALUES(15,0,6,'COMPLETE','2026-12-31 01:56:36.845962','2026-12-31 01:56:36.878235');
INSERT INTO "trials" VALUES(16,1,6,'COMPLETE','2026-12-31 01:56:36.902549','2026-12-31 01:56:36.914183');
INSERT INTO "trials" VALUES(17,2,6,'COMPLETE','2026-12-31 01:56:36.925406','2026-12-31 01:56:36.936130');
INSERT INTO "trials" VALUES(18,0,7,'COMPLETE','2026-12-31 01:58:40.559738','2026-12-31 01:58:40.729530');
INSERT INTO "trials" VALUES(19,1,7,'PRUNED','2026-12-31 01:58:40.933395','2026-12-31 01:58:40.969579');
INSERT INTO "trials" VALUES(20,2,7,'COMPLETE','2026-12-31 01:58:40.986507','2026-12-31 01:58:41.079372');
INSERT INTO "trials" VALUES(21,3,7,'COMPLETE','2026-12-31 01:58:41.108091','2026-12-31 01:58:41.170704');
INSERT INTO "trials" VALUES(22,0,8,'COMPLETE','2026-12-31 01:59:32.789391','2026-12-31 01:59:32.928765');
INSERT INTO "trials" VALUES(23,1,8,'COMPLETE','2026-12-31 01:59:33.326982','2026-12-31 01:59:33.451729');
INSERT INTO "trials" VALUES(24,2,8,'PRUNED','2026-12-31 01:59:33.508001','2026-12-31 02:00:07.469866');
INSERT INTO "trials" VALUES(25,3,8,'COMPLETE','2026-12-31 01:59:33.660085','2026-12-31 01:59:33.721941');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX autotune_trials_key ON autotune_trials (study_id, "key");
CREATE UNIQUE INDEX autotune_trials_number ON autotune_trials (study_id, number);
CREATE INDEX autotune_trials_rank ON autotune_trials (study_id, status, ranked, score_us, number);
CREATE INDEX autotune_trials_revision ON autotune_trials (study_id, revision);
CREATE VIEW results AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, t.reason, t.latency_us,
               CASE WHEN t.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               s.checked_on, t.pcc, t.rel_l2, t.bit_identical, s.arch, s.grid, s.ttnn_version,
               t.max_error, t.spread_us, t.score_us, t.ranked, t.drop_in, s.device, s.gate, t.card,
               t.started_at, t.finished_at
        FROM autotune_trials t JOIN autotune_studies s ON s.id = t.study_id;
CREATE VIEW finals AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline, f.verdict,
               f.samples, f.latency_us, f.baseline_us, f.speedup, f.speedup_low, f.speedup_high,
               f.soaked_calls, f.card
        FROM autotune_finals f
        JOIN autotune_trials t ON t.id = f.trial_id JOIN autotune_studies s ON s.id = f.study_id;
CREATE VIEW drift AS 
        SELECT s.name AS study, s.space, d.card, d.taken_at, d.latency_us, d.clock_mhz
        FROM autotune_drift d JOIN autotune_studies s ON s.id = d.study_id;
CREATE INDEX autotune_trials_subject ON autotune_trials (subject);
CREATE INDEX autotune_attempts_trial ON autotune_attempts (trial_id);
CREATE VIEW best AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, COALESCE(f.latency_us, t.latency_us) AS latency_us,
               COALESCE(f.baseline_us, b.latency_us) AS baseline_us,
               CASE WHEN s.latency_source = 'measured' THEN f.speedup
                    ELSE b.latency_us / t.latency_us END AS speedup,
               f.speedup_low, f.speedup_high, s.latency_source, s.checked_on, t.pcc, t.rel_l2,
               t.bit_identical, t.drop_in, s.arch, s.grid, s.ttnn_version, s.ttnn_build, s.dispatch,
               s.device, s.gate, s.entry, s.problem, s.calls, s.baseline_source, s.roofline_us, s.bound,
               s.created_at, s.updated_at, s.finals_at, s.board
        FROM autotune_studies s
        LEFT JOIN autotune_trials t ON t.id = s.winner_id
        LEFT JOIN autotune_trials b ON b.study_id = s.id AND b.number = 0 AND b.is_baseline
        LEFT JOIN autotune_finals f ON f.trial_id = s.winner_id;
CREATE VIEW attempts AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, a.id AS attempt, a.test,
               a.retry, a.failure, a.reason, a.calls, a.latency_us,
               CASE WHEN a.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               a.card, a.finished_at
        FROM autotune_attempts a
        JOIN autotune_trials t ON t.id = a.trial_id JOIN autotune_studies s ON s.id = t.study_id;
CREATE VIEW probes AS 
        SELECT s.name AS study, s.space, p.probe, t.number AS trial, t.variant, t.config, t.is_baseline,
               p.latency_us, CASE WHEN p.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               p.reason
        FROM autotune_probes p
        JOIN autotune_trials t ON t.id = p.trial_id JOIN autotune_studies s ON s.id = t.study_id;
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
